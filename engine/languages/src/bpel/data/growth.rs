//! Building a variable path by path, as processes from other engines do.
//!
//! The standard faults when a `to` selects nothing. That holds here for a variable that got its first value whole.
//! One whose first value came through a path grows the elements and attributes that later paths name. In some
//! dialects every variable does.

use baton_model::{Fault, Value, process::VariableId};
use baton_xml::{
    Builder, Node,
    xpath::{SimpleStep, Value as Outcome},
};

use super::{Draft, expression::Expression, unusable};

/// How many siblings one step may create to reach its position.
const MOST_CREATED: usize = 10_000;

pub struct Growth {
    /// A hidden variable, set once the target has begun to grow. Without one it always does, and a step with a
    /// position also creates the siblings that are missing before it.
    pub marker: Option<VariableId>,
    /// From the root element, to an element or attribute.
    pub steps: Vec<Step>,
    /// The path goes on to `text()`, which an empty element does not have yet.
    pub to_text: bool,
}

pub struct Step {
    pub test: SimpleStep,
    /// The local names of the siblings that the schema puts after it.
    pub followers: Vec<String>,
    /// The step as it is written, where that selects otherwise than `test` does.
    pub selector: Option<Expression>,
    /// Its one predicate, if that may be a computed position.
    pub position: Option<Expression>,
}

impl Step {
    /// What it selects, up to two.
    fn select(&self, at: &Node, draft: &Draft) -> Result<Vec<Node>, Fault> {
        Ok(match (&self.selector, &self.test) {
            (Some(selector), _) => match selector.query(at, draft)? {
                Outcome::Nodes(nodes) => nodes,
                _ => Vec::new(),
            },
            (None, SimpleStep::Element(name, position)) => {
                let named = at.elements().filter(|child| child.name() == name);
                named.skip(position.map_or(0, |it| it - 1)).take(if position.is_some() { 1 } else { 2 }).collect()
            }
            (None, SimpleStep::Attribute(name)) => at.attributes().filter(|it| it.name() == name).collect(),
            (None, SimpleStep::Text) => Vec::new(),
        })
    }

    /// How many siblings must be created for it to select one, where `present` are. `None` if none would help.
    fn lacking(&self, present: usize, draft: &Draft) -> Result<Option<usize>, Fault> {
        let position = match (&self.position, &self.test) {
            (Some(position), _) => match position.evaluate(draft)? {
                Outcome::Boolean(_) => return Ok(None),
                other => other.number() as usize,
            },
            (None, SimpleStep::Element(_, Some(position))) => *position,
            _ => present + 1,
        };
        Ok(position.checked_sub(present).filter(|count| (1..=MOST_CREATED).contains(count)))
    }
}

impl Growth {
    /// The node that the path names, in a new document if it had to be made. `is_new` says that `root` just was.
    pub fn reach(&self, root: &Node, is_new: bool, draft: &mut Draft) -> Result<Option<Node>, Fault> {
        let Some((parent, missing)) = self.walk(root, draft)? else { return Ok(None) };
        let Some(first) = missing.first() else { return Ok(Some(parent)) };
        if let Some(marker) = self.marker.filter(|marker| draft.get(*marker).is_none()) {
            if !is_new {
                return Ok(None);
            }
            draft.set(marker, Value::null());
        }
        let mut counts = vec![1; missing.len()];
        for (index, step) in missing.iter().enumerate().filter(|_| self.marker.is_none()) {
            let is_named =
                |child: &Node| matches!(&step.test, SimpleStep::Element(it, _) if &*it.local == child.local_name());
            let present = if index == 0 { parent.elements().filter(is_named).count() } else { 0 };
            let Some(count) = step.lacking(present, draft)? else { return Ok(None) };
            counts[index] = count;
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
            create(builder, missing, &counts);
            children[split..].iter().for_each(|node| _ = builder.copy(node));
            builder.end_element();
        });
        let reached = self.walk(&grown.map_err(unusable)?.root_element(), draft)?;
        Ok(reached.filter(|(_, missing)| missing.is_empty()).map(|(node, _)| node))
    }

    /// The last node on the path that exists, and the steps that are left. `None` if a step is ambiguous.
    fn walk(&self, root: &Node, draft: &Draft) -> Result<Option<(Node, &[Step])>, Fault> {
        let mut at = root.clone();
        for (done, step) in self.steps.iter().enumerate() {
            match &step.select(&at, draft)?[..] {
                [] if step.test != SimpleStep::Text => return Ok(Some((at, &self.steps[done..]))),
                [next] => at = next.clone(),
                _ => return Ok(None),
            }
        }
        Ok(Some((at, &[])))
    }
}

fn create(builder: &mut Builder, steps: &[Step], counts: &[usize]) {
    let mut open = 0;
    for (step, count) in steps.iter().zip(counts) {
        match &step.test {
            SimpleStep::Element(name, _) => {
                (1..*count).for_each(|_| _ = builder.start_element(name).end_element());
                builder.start_element(name);
                open += 1;
            }
            SimpleStep::Attribute(name) => _ = builder.attribute(name, ""),
            SimpleStep::Text => {}
        }
    }
    (0..open).for_each(|_| _ = builder.end_element());
}
