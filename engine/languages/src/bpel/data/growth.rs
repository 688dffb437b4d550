//! Building a variable path by path, as processes from other engines do.
//!
//! The standard faults when a `to` selects nothing. That holds here for a variable that got its first value whole.
//! One whose first value came through a path grows the elements and attributes that later paths name.

use baton_model::{Fault, Value, process::VariableId};
use baton_xml::{Builder, Node, xpath::SimpleStep};

use super::{Draft, unusable};

pub struct Growth {
    /// A hidden variable, set once the target has begun to grow.
    pub marker: VariableId,
    /// From the root element, to an element or attribute.
    pub steps: Vec<Step>,
    /// The path goes on to `text()`, which an empty element does not have yet.
    pub to_text: bool,
}

pub struct Step {
    pub test: SimpleStep,
    /// The local names of the siblings that the schema puts after it.
    pub followers: Vec<String>,
}

impl Growth {
    /// The node that the path names, in a new document if it had to be made. `is_new` says that `root` just was.
    pub fn reach(&self, root: &Node, is_new: bool, draft: &mut Draft) -> Result<Option<Node>, Fault> {
        let Some((parent, missing)) = self.walk(root) else { return Ok(None) };
        let Some(first) = missing.first() else { return Ok(Some(parent)) };
        if draft.get(self.marker).is_none() {
            if !is_new {
                return Ok(None);
            }
            draft.set(self.marker, Value::null());
        }
        let is_follower =
            |child: &Node| child.is_element() && first.followers.iter().any(|it| it == child.local_name());
        let children: Vec<_> = parent.children().collect();
        let split = match first.test {
            SimpleStep::Attribute(_) => 0,
            _ => children.iter().position(is_follower).unwrap_or(children.len()),
        };
        let grown = parent.rebuild(|builder| {
            builder.reopen(&parent);
            parent.attributes().chain(children[..split].iter().cloned()).for_each(|node| _ = builder.copy(&node));
            create(builder, missing);
            children[split..].iter().for_each(|node| _ = builder.copy(node));
            builder.end_element();
        });
        let reached = self.walk(&grown.map_err(unusable)?.root_element());
        Ok(reached.filter(|(_, missing)| missing.is_empty()).map(|(node, _)| node))
    }

    /// The last node on the path that exists, and the steps that are left. `None` if a step is ambiguous.
    fn walk(&self, root: &Node) -> Option<(Node, &[Step])> {
        let mut at = root.clone();
        for (done, step) in self.steps.iter().enumerate() {
            let next = match &step.test {
                SimpleStep::Element(name, position) => {
                    let mut named = at.elements().filter(|child| child.name() == name);
                    let next = named.nth(position.map_or(0, |position| position - 1));
                    if position.is_none() && named.next().is_some() {
                        return None;
                    }
                    next
                }
                SimpleStep::Attribute(name) => at.attributes().find(|attribute| attribute.name() == name),
                SimpleStep::Text => return None,
            };
            let Some(next) = next else { return Some((at, &self.steps[done..])) };
            at = next;
        }
        Some((at, &[]))
    }
}

fn create(builder: &mut Builder, steps: &[Step]) {
    let mut open = 0;
    for step in steps {
        match &step.test {
            SimpleStep::Element(name, _) => {
                builder.start_element(name);
                open += 1;
            }
            SimpleStep::Attribute(name) => _ = builder.attribute(name, ""),
            SimpleStep::Text => {}
        }
    }
    (0..open).for_each(|_| _ = builder.end_element());
}
