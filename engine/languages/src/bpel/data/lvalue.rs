//! A variable, or one part of a message variable: an lvalue, which is read and written as a whole.

use std::sync::Arc;

use baton_model::{
    Fault, StandardFault, Value,
    process::VariableId,
    soap::shape::{Content, Item, MessageShape, Shape, text_of},
    value::Format,
    wsdl::DataType,
};
use baton_xml::{
    Builder, Document, Node, QName,
    schema::{Schemas, Target},
    xpath::Value as Outcome,
};

use super::{Draft, fail, function::Function, unusable};

#[derive(Clone)]
pub struct Variable {
    pub id: VariableId,
    pub name: Arc<str>,
    pub shape: Shape,
}

impl Variable {
    pub fn value(&self, draft: &Draft) -> Result<Value, Fault> {
        draft.get(self.id).ok_or_else(|| uninitialised(&self.name))
    }

    /// Its value as a message to send, with every part set.
    pub fn complete(&self, draft: &Draft) -> Result<Value, Fault> {
        let Shape::Message(message) = &self.shape else { return self.value(draft) };
        if message.parts.is_empty() {
            return message.join(&[]).map_err(unusable);
        }
        let value = self.value(draft)?;
        match message.missing(&message.split(&value).map_err(unusable)?) {
            Some(part) => Err(uninitialised(&format!("{}.{}", self.name, part.name))),
            None if value.format() == Format::Xml => Ok(value),
            // An operator has set it, as a string.
            None => value.xml().cloned().map(Value::from_xml).map_err(unusable),
        }
    }

    /// Reads a message as one element, with a child for each part, however many it has.
    pub fn whole_message(self) -> Function {
        Arc::new(move |call| {
            let (Some(draft), Shape::Message(message)) = (call.draft, &self.shape) else { return Ok(Outcome::EMPTY) };
            let root = self.value(draft)?.xml().map_err(unusable)?.root_element();
            let [item] = &message.parts[..] else { return Ok(root.into()) };
            let mut builder = Builder::new();
            builder.start_element(&QName::new("", "message")).start_element(&QName::new("", item.name.as_str()));
            if item.is_element() { builder.copy(&root) } else { builder.copy_content(&root) }.end_element();
            Ok(builder.finish().map_err(unusable)?.root_element().into())
        })
    }

    /// The named part of a message, or all of any other variable.
    pub fn place(&self, part: Option<&str>) -> Option<Lvalue> {
        let (label, holder) = match (&self.shape, part) {
            (Shape::Message(message), Some(part)) => {
                (format!("{}.{part}", self.name).into(), Holder::Part(Arc::clone(message), message.index(part)?))
            }
            (Shape::Item(item), None) => (Arc::clone(&self.name), Holder::Whole(Arc::clone(item))),
            _ => return None,
        };
        Some(Lvalue { variable: self.id, label, holder })
    }

    pub fn validate(&self, draft: &Draft, schemas: &Schemas) -> Result<(), Fault> {
        let places: Vec<_> = match &self.shape {
            Shape::Message(message) => message.parts.iter().filter_map(|part| self.place(Some(&part.name))).collect(),
            Shape::Item(_) => self.place(None).into_iter().collect(),
        };
        if !places.is_empty() {
            self.value(draft)?;
        }
        places.iter().try_for_each(|place| place.validate(draft, schemas))
    }
}

fn uninitialised(label: &str) -> Fault {
    Fault::standard(StandardFault::UninitializedVariable, format!("`{label}` is read before it has a value"))
}

#[derive(Clone)]
pub struct Lvalue {
    pub variable: VariableId,
    /// As an expression writes it, without the `$`.
    pub label: Arc<str>,
    holder: Holder,
}

#[derive(Clone)]
enum Holder {
    Whole(Arc<Item>),
    Part(Arc<MessageShape>, usize),
}

impl Lvalue {
    pub fn item(&self) -> &Item {
        match &self.holder {
            Holder::Whole(item) => item,
            Holder::Part(message, index) => &message.parts[*index],
        }
    }

    /// Whether it is held as a JSON string.
    pub fn is_plain(&self) -> bool {
        matches!(&self.holder, Holder::Whole(item) if matches!(item.content, Content::Simple(_)))
    }

    /// Its root element, if it is set. That of a part may lie inside its message's document.
    pub fn find(&self, draft: &Draft) -> Result<Option<Node>, Fault> {
        let Some(value) = draft.get(self.variable) else { return Ok(None) };
        match &self.holder {
            Holder::Part(message, index) => message.part(&value, *index).map_err(unusable),
            Holder::Whole(item) if self.is_plain() => {
                Ok(Some(item.holding(&text_of(&value).map_err(unusable)?).map_err(unusable)?.root_element()))
            }
            Holder::Whole(_) => Ok(Some(value.xml().map_err(unusable)?.root_element())),
        }
    }

    pub fn element(&self, draft: &Draft) -> Result<Node, Fault> {
        self.find(draft)?.ok_or_else(|| uninitialised(&self.label))
    }

    pub fn text(&self, draft: &Draft) -> Result<String, Fault> {
        match draft.get(self.variable) {
            Some(value) if self.is_plain() => text_of(&value).map_err(unusable),
            _ => Ok(self.element(draft)?.text()),
        }
    }

    pub fn store(&self, draft: &mut Draft, document: Document) -> Result<(), Fault> {
        let value = match &self.holder {
            Holder::Whole(_) if self.is_plain() => Value::string(document.root_element().text()),
            Holder::Part(message, index) if message.parts.len() > 1 => {
                if let Some(old) = self.find(draft)? {
                    let (item, new) = (self.item(), document.root_element());
                    let edit = old.replace_with(|builder| match item.is_element() {
                        true => _ = builder.copy(&new),
                        false => _ = builder.start_element(&item.root).copy_content(&new),
                    });
                    drop(old);
                    return draft.edit(self.variable, edit.map_err(unusable)?);
                }
                let mut parts = match draft.get(self.variable) {
                    Some(value) => message.split(&value).map_err(unusable)?,
                    None => vec![None; message.parts.len()],
                };
                parts[*index] = Some(document.root_element());
                message.join(&parts).map_err(unusable)?
            }
            _ => Value::from_xml(document),
        };
        draft.set(self.variable, value);
        Ok(())
    }

    /// Gives it text and nothing else. White space around a value matters only to the string types.
    pub fn store_text(&self, draft: &mut Draft, text: &str) -> Result<(), Fault> {
        let text = match self.item().content {
            Content::Simple(base) if !matches!(base, "string" | "normalizedString" | "anySimpleType") => {
                baton_xml::trim(text)
            }
            _ => text,
        };
        if self.is_plain() {
            draft.set(self.variable, Value::string(text));
            return Ok(());
        }
        self.store(draft, self.item().holding(text).map_err(unusable)?)
    }

    fn validate(&self, draft: &Draft, schemas: &Schemas) -> Result<(), Fault> {
        let item = self.item();
        let problem = match self.find(draft)? {
            None if item.optional => return Ok(()),
            None => Some("it has no value".to_owned()),
            Some(element) => {
                let target = match &item.data {
                    DataType::Element(_) if item.recognises(&element) => Target::Element(element.name()),
                    DataType::Element(name) => Target::Element(name),
                    other => Target::Type(other.name()),
                };
                schemas.validate(&element, target).err().map(|error| error.to_string())
            }
        };
        problem.map_or(Ok(()), |problem| {
            fail(StandardFault::InvalidVariables, format!("`{}` is not valid: {problem}", self.label))
        })
    }
}

/// The element as the root of a document, so that `/` in a query means the same for every part.
pub fn alone(element: &Node) -> Result<Node, Fault> {
    Ok(element.to_document().map_err(unusable)?.root_element())
}
