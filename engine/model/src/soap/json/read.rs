//! An element as JSON.

use baton_xml::{Node, XSI_NAMESPACE};
use jaq_json::{Map, Val};

use super::{Misfit, TEXT, TYPE, check_groups, keys, literal};
use crate::{
    excerpt, json,
    soap::{
        encoding::is_plain_array,
        types::{ANY, Scalar, TypeId, Types},
    },
};

#[derive(Clone, Copy)]
pub(in crate::soap) struct Reading {
    /// What is missing or unknown is refused. A partner's answer is taken as it is, since services add to theirs.
    pub is_strict: bool,
    /// How much deeper the JSON may nest.
    pub levels: usize,
}

fn read_text(scalar: Scalar, text: &str) -> Result<Val, Misfit> {
    if scalar != Scalar::Text && text.trim().is_empty() {
        return Ok(Val::Null);
    }
    let parsed = literal(scalar, text)?.and_then(|literal| jaq_json::read::parse_single(literal.as_bytes()).ok());
    Ok(parsed.unwrap_or_else(|| json::string(text)))
}

impl Types {
    pub(in crate::soap) fn read(&self, element: &Node, declared: TypeId, how: Reading) -> Result<Val, Misfit> {
        let instance = |name| element.attribute_ns(XSI_NAMESPACE, name).map(str::trim);
        if matches!(instance("nil"), Some("true" | "1")) {
            return Ok(Val::Null);
        }
        let derived = self.actual(element, declared);
        let id = derived.map_or(declared, |(_, id)| id);
        let (own, has_children) = (self.get(id), element.elements().next().is_some());
        let attributes = || element.attributes().filter(|attribute| attribute.namespace() != XSI_NAMESPACE);
        match own.scalar() {
            Some(_) if has_children => return Err(Misfit::new("expected text, found elements")),
            Some(scalar) => return read_text(scalar, &element.text()),
            None if id == ANY && !has_children && attributes().next().is_none() => {
                return Ok(json::string(element.text()));
            }
            None => {}
        }
        let levels = how.levels.checked_sub(2).ok_or_else(|| Misfit::new("it nests too deeply for JSON"))?;
        if let Some(items) = &own.items {
            if !is_plain_array(element) {
                return Err(Misfit::new("the array is sparse or has several dimensions; use XML, with as=\"xml\""));
            }
            let item = |(index, item): (usize, Node)| {
                self.read(&item, items.type_id, Reading { levels, ..how }).map_err(|it| it.inside("", Some(index)))
            };
            return element.elements().enumerate().map(item).collect();
        }
        let mut found = Map::<Val, Vec<Val>>::default();
        found.extend(derived.map(|(name, _)| (json::string(TYPE), vec![json::string(&name.local)])));
        for attribute in attributes() {
            let key = format!("@{}", attribute.local_name());
            let Some(id) = own.field(&key).map(|field| field.type_id).or(own.is_open.then_some(ANY)) else { continue };
            let value = read_text(self.get(id).text.unwrap_or(Scalar::Text), attribute.value());
            found.insert(json::string(&key), vec![value.map_err(|misfit| misfit.inside(&key, None))?]);
        }
        for child in element.elements() {
            let (key, field) = (child.local_name(), own.field(child.local_name()));
            let values = found.entry(json::string(key)).or_default();
            match field {
                None if how.is_strict && !own.is_open => return Err(Misfit::unknown(key, keys(own))),
                Some(field) if !field.repeats && !values.is_empty() => {
                    return Err(Misfit::new(format!("expected one `{key}`, found several")));
                }
                _ => {}
            }
            let index = field.is_some_and(|field| field.repeats).then_some(values.len());
            let value = self.read(&child, field.map_or(ANY, |field| field.type_id), Reading { levels, ..how });
            values.push(value.map_err(|misfit| misfit.inside(key, index))?);
        }
        let text = element.own_text();
        match own.text {
            Some(scalar) if !has_children || !text.trim().is_empty() => {
                found.insert(json::string(TEXT), vec![read_text(scalar, &text)?]);
            }
            None if how.is_strict && !text.trim().is_empty() => {
                return Err(Misfit::new(format!("expected elements, found the text `{}`", excerpt(text.trim()))));
            }
            _ => {}
        }
        for field in &own.fields {
            let key = json::string(&field.key);
            let is_there = |values: &Vec<Val>| field.is_nillable || !values.contains(&Val::Null);
            if how.is_strict && field.is_required && !found.get(&key).is_some_and(is_there) {
                return Err(Misfit::missing(&field.key));
            } else if field.repeats {
                found.entry(key).or_default();
            }
        }
        check_groups(own.fields.iter().map(|field| (field, found.get(&json::string(&field.key)).map_or(0, Vec::len))))?;
        let joined = found.into_iter().map(|(key, mut values)| {
            let repeats = values.len() != 1 || own.field(&json::text(&key)).is_some_and(|field| field.repeats);
            (key, if repeats { values.into_iter().collect() } else { values.remove(0) })
        });
        Ok(Val::obj(joined.collect()))
    }
}
