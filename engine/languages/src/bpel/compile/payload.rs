//! How a message moves between an activity and its variables: whole, or with `toParts` and `fromParts`.

use std::sync::Arc;

use baton_model::{
    Fault, StandardFault, Value,
    process::{Env, VariableId},
    soap::shape::{MessageShape, Shape},
};
use baton_xml::Node;

use super::Compiler;
use crate::bpel::data::{
    ANONYMOUS, Draft,
    copy::{Copy, Destination, FromSpec, put},
    datum::Datum,
    expression::Selector,
    fail,
    lvalue::{Lvalue, Variable},
    unusable,
};

/// Makes the message that an activity sends.
pub struct Packing {
    to_parts: Vec<Copy>,
    message: Variable,
}

impl Packing {
    pub fn pack(&self, env: &dyn Env) -> Result<Value, Fault> {
        let mut draft = Draft::new(env);
        self.to_parts.iter().try_for_each(|copy| copy.run(&mut draft))?;
        self.message.complete(&draft)
    }
}

/// Stores the message that an activity receives.
pub struct Unpacking {
    message: Arc<MessageShape>,
    /// A message of one element and that element are held alike, so this may be either.
    whole: Option<VariableId>,
    /// A variable without a place holds a message, which no part fits.
    from_parts: Vec<(usize, Option<Lvalue>)>,
}

impl Unpacking {
    pub fn unpack(&self, body: &Value, draft: &mut Draft) -> Result<(), Fault> {
        if let Some(variable) = self.whole {
            draft.set(variable, body.clone());
        }
        for (index, place) in &self.from_parts {
            let item = &self.message.parts[*index];
            let Some(place) = place else {
                let message = format!("the part `{}` cannot be copied to a whole message", item.name);
                return fail(StandardFault::MismatchedAssignmentFailure, message);
            };
            if let Some(root) = self.message.part(body, *index).map_err(unusable)? {
                put(place, Datum::of_part(item, root), false, draft)?;
            }
        }
        Ok(())
    }
}

impl Compiler<'_> {
    pub fn packing(&self, activity: &Node, attribute: &str, message: &Arc<MessageShape>) -> Option<Packing> {
        if activity.attribute(attribute).is_some() {
            return Some(Packing { to_parts: Vec::new(), message: self.variable_in(activity, attribute)? });
        }
        let message = Variable { id: ANONYMOUS, name: "toParts".into(), shape: Shape::Message(Arc::clone(message)) };
        let to_parts = activity.listed("toParts").map(|part| {
            let variable = self.variable_in(&part, "fromVariable")?;
            let whole = variable.place(None).map(|place| FromSpec::Selector(Selector { place, query: None }));
            let to = Destination::Whole(message.place(part.token("part"))?);
            Some(Copy::new(whole.unwrap_or(FromSpec::Message(variable)), to))
        });
        Some(Packing { to_parts: to_parts.collect::<Option<_>>()?, message })
    }

    pub fn unpacking(&self, activity: &Node, attribute: &str, message: &Arc<MessageShape>) -> Option<Unpacking> {
        let from_parts = activity.listed("fromParts").map(|part| {
            Some((message.index(part.token("part")?)?, self.variable_in(&part, "toVariable")?.place(None)))
        });
        Some(Unpacking {
            message: Arc::clone(message),
            whole: self.variable_in(activity, attribute).map(|variable| variable.id),
            from_parts: from_parts.collect::<Option<_>>()?,
        })
    }
}
