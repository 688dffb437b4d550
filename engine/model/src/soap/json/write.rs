//! JSON as an element.

use std::slice::from_ref;

use baton_xml::{QName, XML_NAMESPACE, XSI_NAMESPACE, escape_attribute, escape_text, is_ncname};
use jaq_json::{Map, Val};

use super::{Misfit, TEXT, TYPE, check_groups, keys, literal};
use crate::{
    excerpt, json,
    soap::types::{ANY, Field, Scalar, Type, TypeId, Types},
};

/// It has yet to be escaped.
fn write_text(scalar: Scalar, value: &Val) -> Result<String, Misfit> {
    if matches!(value, Val::Arr(_) | Val::Obj(_) | Val::Null) {
        return Err(Misfit::new(format!("expected one plain value, found {}", excerpt(value))));
    }
    let text = json::text(value);
    let is_barred = |c: &char| (*c < ' ' && !"\t\r\n".contains(*c)) || matches!(c, '\u{FFFE}' | '\u{FFFF}');
    if let Some(barred) = text.chars().find(is_barred) {
        return Err(Misfit::new(format!("XML cannot carry the character U+{:04X}", u32::from(barred))));
    }
    Ok(literal(scalar, &text)?.unwrap_or(text))
}

fn entry<'v>(entries: &'v Map, key: &str) -> Option<&'v Val> {
    entries.get(&json::string(key))
}

impl Types {
    /// Writes one element, inside one whose default namespace is `around`. A null is `xsi:nil`.
    pub(in crate::soap) fn write(
        &self,
        out: &mut String,
        (name, around): (&QName, &str),
        declared: TypeId,
        value: &Val,
    ) -> Result<(), Misfit> {
        out.extend(["<", &name.local]);
        if *name.namespace != *around {
            out.extend([" xmlns=\"", &escape_attribute(&name.namespace), "\""]);
        }
        match (value, self.get(declared).text) {
            (Val::Null, _) => out.extend([" xmlns:xsi=\"", XSI_NAMESPACE, "\" xsi:nil=\"true\">"]),
            (_, _) if let Some(items) = &self.get(declared).items => {
                let Val::Arr(values) = value else {
                    return Err(Misfit::new(format!("expected an array, found {}", excerpt(value))));
                };
                out.push('>');
                for (index, value) in values.iter().enumerate() {
                    let written = self.write(out, (&items.element, &name.namespace), items.type_id, value);
                    written.map_err(|misfit| misfit.inside("", Some(index)))?;
                }
            }
            (Val::Obj(entries), _) if self.get(declared).scalar().is_none() => {
                let id = self.write_type(out, entries)?.unwrap_or(declared);
                self.write_content(out, &name.namespace, self.get(id), entries)?;
            }
            (_, Some(scalar)) => {
                if let Some(field) = self.get(declared).fields.iter().find(|field| field.is_required) {
                    return Err(Misfit::missing(&field.key));
                }
                out.extend([">", &escape_text(&write_text(scalar, value)?)]);
            }
            (_, None) => return Err(Misfit::new(format!("expected an object, found {}", excerpt(value)))),
        }
        out.extend(["</", &name.local, ">"]);
        Ok(())
    }

    fn write_type(&self, out: &mut String, entries: &Map) -> Result<Option<TypeId>, Misfit> {
        let Some(wanted) = entry(entries, TYPE).filter(|name| **name != Val::Null).map(json::text) else {
            return Ok(None);
        };
        let complex = || self.named.iter().filter(|(_, id)| self.get(**id).scalar().is_none());
        let mut found = complex().filter(|(name, _)| *name.local == *wanted);
        let (name, id) = match (found.next(), found.next()) {
            (Some(only), None) => only,
            (None, _) => return Err(Misfit::unknown(&wanted, complex().map(|(name, _)| &*name.local))),
            _ => return Err(Misfit::new(format!("several namespaces have a type `{wanted}`; give the body as XML"))),
        };
        out.extend([" xmlns:xsi=\"", XSI_NAMESPACE, "\""]);
        match &*name.namespace {
            "" => out.extend([" xsi:type=\"", &name.local, "\""]),
            namespace => {
                out.extend([" xmlns:t=\"", &escape_attribute(namespace), "\" xsi:type=\"t:", &name.local, "\""])
            }
        }
        Ok(Some(*id))
    }

    /// The attributes, the end of the start tag, and what follows up to the end tag.
    fn write_content(&self, out: &mut String, around: &str, own: &Type, entries: &Map) -> Result<(), Misfit> {
        let (undeclared, null) = (undeclared(own, entries)?, Val::Null);
        let mut given = Vec::new();
        for field in own.fields.iter().chain(&undeclared) {
            let values = match entry(entries, &field.key) {
                Some(Val::Arr(items)) if field.repeats => items.as_slice(),
                Some(Val::Null) if field.repeats || !field.is_nillable => &[],
                Some(value) => from_ref(value),
                None if field.is_required && field.is_nillable => from_ref(&null),
                None => &[],
            };
            if !values.is_empty() {
                given.push((field, values));
            } else if field.is_required {
                return Err(Misfit::missing(&field.key));
            }
        }
        let (attributes, children): (Vec<_>, Vec<_>) = given.into_iter().partition(|(field, _)| field.is_attribute());
        for (number, (Field { key, name, type_id, .. }, values)) in attributes.into_iter().enumerate() {
            let text = write_text(self.get(*type_id).text.unwrap_or(Scalar::Text), &values[0]);
            let prefix = match &*name.namespace {
                "" => String::new(),
                XML_NAMESPACE => "xml:".to_owned(),
                namespace => format!("xmlns:a{number}=\"{}\" a{number}:", escape_attribute(namespace)),
            };
            let text = text.map_err(|misfit| misfit.inside(key, None))?;
            out.extend([" ", &prefix, &name.local, "=\"", &escape_attribute(&text), "\""]);
        }
        out.push('>');
        if let Some((scalar, text)) = own.text.zip(entry(entries, TEXT).filter(|text| **text != Val::Null)) {
            out.push_str(&escape_text(&write_text(scalar, text)?));
        }
        check_groups(children.iter().map(|(field, values)| (*field, values.len())))?;
        for group in children.chunk_by(|(one, _), (next, _)| one.group.is_some() && one.group == next.group) {
            for index in 0..group[0].1.len() {
                for (field, values) in group {
                    let written = match &values[index] {
                        Val::Null if !field.is_nillable => Err(Misfit::new("the WSDL allows no null here")),
                        value => self.write(out, (&field.name, around), field.type_id, value),
                    };
                    written.map_err(|misfit| misfit.inside(&field.key, field.repeats.then_some(index)))?;
                }
            }
        }
        Ok(())
    }
}

/// Fields for the keys that the type does not have, if it allows any.
fn undeclared(own: &Type, entries: &Map) -> Result<Vec<Field>, Misfit> {
    let is_known = |key: &String| own.field(key).is_some() || key == TYPE || (key == TEXT && own.text.is_some());
    let fields = entries.keys().map(json::text).filter(|key| !is_known(key)).map(|key| {
        let local = key.strip_prefix('@').unwrap_or(&key);
        if !own.is_open || !is_ncname(local) || local == "xmlns" {
            return Err(Misfit::unknown(&key, keys(own)));
        }
        let (name, repeats) = (QName::new("", local), local == key);
        Ok(Field {
            key,
            name,
            type_id: ANY,
            type_name: None,
            repeats,
            is_required: false,
            is_nillable: repeats,
            group: None,
        })
    });
    fields.collect()
}
