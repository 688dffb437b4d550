//! Correlation sets, and the keys that messages give them.

use std::collections::{BTreeSet, HashMap};

use baton_model::{
    Fault, Message,
    diagnostic::nearest,
    excerpt,
    jq::MessageExpression,
    json,
    process::{Correlation, Initiate, Key, KeyRule, NodeId, SetId},
    value::number,
};
use baton_xml::Node as Element;
use jaq_json::{Num, Val};

use super::{Compiler, expression::ExpressionText, timer::positive_duration};

/// Keys are indexed, and PostgreSQL bounds the size of an index entry.
const MAX_KEY_BYTES: usize = 2000;

pub const CORRELATIONS: [&str; 2] = ["correlation", "correlations"];

#[derive(Default)]
pub struct Sets {
    undeclared: HashMap<String, SetId>,
    initiated: BTreeSet<SetId>,
    /// Each `set` attribute that needs its set to have been initiated.
    followed: Vec<(SetId, Element)>,
}

/// Some senders write every number as a float, so `42.0` and `4.2e1` are the key `42`.
fn plain_number(text: String) -> String {
    // Within these bounds a float is exact, so no two different numbers come out the same.
    let is_exact = |number: &f64| text.len() <= 16 && number.abs() < 1e15;
    let whole = text.parse::<f64>().ok().filter(|number| is_exact(number) && *number != 0.0 && number.fract() == 0.0);
    match whole {
        Some(number) => (number as i64).to_string(),
        None if text.bytes().all(|byte| b"-0.".contains(&byte)) => "0".to_owned(),
        None => text,
    }
}

fn key(expression: &MessageExpression, message: &Message) -> Result<Key, Fault> {
    let value = expression.on_message(message)?;
    let json = value.json().map_err(|error| expression.failure(error.0))?;
    let parts = match json {
        Val::Arr(parts) if !parts.is_empty() => parts.as_slice(),
        single => std::slice::from_ref(single),
    };
    let text = |part: &Val| match part {
        Val::Null => Err(expression.failure("the message has no such key: it is null")),
        Val::Arr(_) | Val::Obj(_) => Err(expression
            .failure(format!("a key is text, a number, a boolean or an array of those, found {}", excerpt(json)))),
        Val::Num(_) => Ok(plain_number(json::text(part))),
        scalar => Ok(json::text(scalar)),
    };
    let written: Vec<_> = parts.iter().map(text).collect::<Result<_, _>>()?;
    if written.iter().map(|part| part.len() + 1).sum::<usize>() > MAX_KEY_BYTES
        || written.iter().any(|p| p.contains('\0'))
    {
        return Err(expression.failure("a key must be shorter than 2,000 bytes, and have no NUL character").into());
    }
    if !parts.iter().any(|part| matches!(part, Val::Num(Num::Dec(_) | Num::Float(_)))) {
        return Ok(Key::new(written));
    }
    let by_value =
        parts.iter().map(|part| if let Val::Num(exact) = part { number::canonical(exact) } else { json::text(part) });
    Ok(Key::with_value(written, by_value.collect()))
}

impl Compiler<'_> {
    pub(super) fn declare_set(&mut self, element: &Element, scope: NodeId) {
        self.shape(element, &["name"], &[]);
        let Some(name) = self.required(element, "name") else { return };
        let id = self.builder.set(name.value(), scope);
        if !self.names.declare_set(name.value(), id) {
            self.error(&name, "repeatedName", format!("this scope already declares `{}`", name.value()));
        }
    }

    pub(super) fn correlation_elements(&mut self, activity: &Element) -> Vec<Element> {
        self.listed(activity, "correlations", "correlation")
    }

    pub(super) fn correlations(&mut self, activity: &Element) -> Vec<Correlation> {
        let elements = self.correlation_elements(activity);
        self.correlations_of(&elements, &[])
    }

    pub(super) fn correlations_of(&mut self, elements: &[Element], more_attributes: &[&str]) -> Vec<Correlation> {
        let mut correlations: Vec<Correlation> = Vec::new();
        for element in elements {
            self.attributes(element, &[&["set", "initiate", "key", "remember"], more_attributes].concat());
            let Some(correlation) = self.correlation(element) else { continue };
            if correlations.iter().any(|earlier| earlier.set == correlation.set) {
                self.error(element, "repeatedElement", "this activity already has a <correlation> for that set");
            }
            correlations.push(correlation);
        }
        correlations
    }

    fn correlation(&mut self, element: &Element) -> Option<Correlation> {
        self.children(element, &[]);
        let choices = [("yes", Initiate::Yes), ("no", Initiate::No), ("join", Initiate::Join)];
        let initiate = match element.attribute("initiate") {
            None => Initiate::No,
            // After an error, `join` is the reading that leads to no further ones.
            Some(_) => self.choice(element, "initiate", &choices).unwrap_or(Initiate::Join),
        };
        let key = self.key_rule(element);
        let name = self.required(element, "set")?;
        let set = self.names.declared_set(name.value()).unwrap_or_else(|| {
            let entry = self.sets.undeclared.entry(name.value().to_owned());
            *entry.or_insert_with(|| self.builder.set(name.value(), NodeId::ROOT))
        });
        match initiate {
            Initiate::No => self.sets.followed.push((set, name)),
            Initiate::Yes | Initiate::Join => _ = self.sets.initiated.insert(set),
        }
        self.remember(element, set, initiate);
        Some(Correlation { set, initiate, key: key? })
    }

    fn remember(&mut self, element: &Element, set: SetId, initiate: Initiate) {
        let Some(attribute) = element.attribute_node("remember") else { return };
        if initiate == Initiate::No {
            return self.only_with(element, &["remember"], "initiate=\"yes\" or \"join\"");
        }
        match (positive_duration(attribute.value()), self.builder.process()[set].remember) {
            (Err(cause), _) => self.error(&attribute, "invalidValue", cause),
            (Ok(span), Some(other)) if span != other => {
                let message = format!("another <correlation> remembers this set for {other}; give both the same time");
                self.error(&attribute, "invalidValue", message);
            }
            (Ok(span), _) => self.builder.set_mut(set).remember = Some(span),
        }
    }

    /// An attribute that is an expression on a message.
    pub(super) fn message_expression(&mut self, attribute: &Element) -> Option<MessageExpression> {
        let source = ExpressionText::of_attribute(attribute);
        let expression = MessageExpression::new(self.program(&source)?);
        let expression = expression.map_err(|error| self.syntax_error(&source, error)).ok()?;
        if let Some(message) = expression.unknown_field() {
            self.error(attribute, "invalidExpression", message);
        }
        Some(expression)
    }

    fn key_rule(&mut self, element: &Element) -> Option<KeyRule> {
        let attribute = self.required(element, "key")?;
        let expression = self.message_expression(&attribute)?;
        // Rules of one text are taken to be one rule, which they need not be where prefixes are bound anew.
        let mut text = attribute.value().trim().to_owned();
        if text.contains("xpath") && element.namespaces() != element.document().root_element().namespaces() {
            text = format!("{text} at {}", attribute.position());
        }
        let mut rule = KeyRule::new(&text, move |message| key(&expression, message));
        rule.reads_http = text.contains("http");
        Some(rule)
    }

    pub(super) fn check_sets(&mut self) {
        for (set, attribute) in std::mem::take(&mut self.sets.followed) {
            if self.sets.initiated.contains(&set) {
                continue;
            }
            let name = attribute.value();
            let initiated = self.sets.initiated.iter().take(1000).map(|id| &*self.builder.process()[*id].name);
            let hint = match nearest(name, initiated).filter(|near| *near != name) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "add initiate=\"yes\" to the <correlation> of the activity that first knows the key".to_owned(),
            };
            self.error(&attribute, "uninitiatedSet", format!("nothing initiates the correlation set `{name}`; {hint}"));
        }
    }
}
