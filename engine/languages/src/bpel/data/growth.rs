//! Building a variable path by path, as processes from other engines do.
//!
//! The standard faults when a `to` selects nothing. That holds here for a variable that got its first value whole.
//! One whose first value came through a path grows the elements and attributes that later paths name. In some
//! dialects every variable does.

use baton_model::{Fault, Value, process::VariableId};
use baton_xml::{
    Builder, Document, Edit, Node,
    xpath::{SimpleStep, Value as Outcome},
};

use super::{Draft, datum::Datum, expression::Expression, unusable};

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
    /// The built-in type of the last element, if the schema names a simple one.
    pub base: Option<&'static str>,
}

pub struct Step {
    pub test: SimpleStep,
    /// The local names of the siblings that the schema puts after it.
    pub followers: Vec<String>,
    /// The step as it is written, where that selects otherwise than `test` does.
    pub selector: Option<Expression>,
    /// Its one predicate, if that may be a computed position.
    pub position: Option<Expression>,
    pub namesakes: Option<Namesakes>,
}

/// Finds the children that have a step's name. XPath does that without passing over all of a long list each time.
pub struct Namesakes {
    pub count: Expression,
    pub last: Expression,
}

impl Step {
    fn precedes(&self, sibling: &Node) -> bool {
        sibling.is_element() && self.followers.iter().any(|name| name == sibling.local_name())
    }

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
    /// What creates the missing end of the path with `datum` in it, at the cost of that alone. `None` unless it takes
    /// just one more child for an element that is there.
    pub fn insertion(&self, root: &Node, datum: &Datum, draft: &Draft) -> Result<Option<Edit>, Fault> {
        let Some((parent, missing)) = walk(&self.steps, root, draft)? else { return Ok(None) };
        let is_known = |step: &Step| step.namesakes.is_some() || matches!(step.test, SimpleStep::Attribute(_));
        let Some(first @ Step { namesakes: Some(namesakes), .. }) = missing.first() else { return Ok(None) };
        if self.marker.is_some() || !missing.iter().all(is_known) {
            return Ok(None);
        }
        let mut present = namesakes.count.query(&parent, draft)?.number() as usize;
        for step in missing {
            if step.lacking(std::mem::take(&mut present), draft)? != Some(1) {
                return Ok(None);
            }
        }
        let next = match namesakes.last.query(&parent, draft)? {
            _ if first.followers.is_empty() => None,
            Outcome::Nodes(last) if !last.is_empty() => last[0].following_siblings().find(|it| first.precedes(it)),
            _ => parent.children().find(|child| first.precedes(child)),
        };
        let to_element = !self.to_text && missing.last().is_some_and(|last| last.namesakes.is_some());
        let (source, text) = match datum {
            Datum::Element(source) if to_element => (Some(source), String::new()),
            other => (None, other.clone().into_text()?),
        };
        let edit = parent.insert_with(next.as_ref(), |builder| {
            for step in missing {
                match &step.test {
                    SimpleStep::Element(name, _) => _ = builder.start_element(name),
                    SimpleStep::Attribute(name) => {
                        builder.attribute(name, &text);
                        return;
                    }
                    SimpleStep::Text => {}
                }
            }
            match source {
                Some(source) => builder.copy_content(source),
                None => builder.text(&text),
            };
        });
        edit.map(Some).map_err(unusable)
    }

    /// The node that the path names, in a new document if it had to be made. `is_new` says that `root` just was.
    pub fn reach(&self, root: &Node, is_new: bool, draft: &mut Draft) -> Result<Option<Node>, Fault> {
        self.reach_by(&self.steps, root, is_new, draft)
    }

    /// The document with an element for each of `sources`, in place of those that the last step names. `None` unless
    /// that step is a plain name.
    pub fn repeat(&self, root: &Node, sources: &[Node], draft: &mut Draft) -> Result<Option<Document>, Fault> {
        let Some((last @ Step { test: SimpleStep::Element(name, None), position: None, .. }, before)) =
            self.steps.split_last()
        else {
            return Ok(None);
        };
        let Some(parent) = self.reach_by(before, root, false, draft)? else { return Ok(None) };
        let is_named = |child: &Node| child.is_element() && child.local_name() == &*name.local;
        let children = Vec::from_iter(parent.children());
        let split = children.iter().position(|it| is_named(it) || last.precedes(it)).unwrap_or(children.len());
        let grown = parent.rebuild(|builder| {
            builder.reopen(&parent);
            parent.attributes().chain(children[..split].iter().cloned()).for_each(|node| _ = builder.copy(&node));
            for source in sources {
                builder.start_element(name);
                if source.is_element() { builder.copy_content(source) } else { builder.text(&source.text()) }
                    .end_element();
            }
            children[split..].iter().filter(|child| !is_named(child)).for_each(|node| _ = builder.copy(node));
            builder.end_element();
        });
        grown.map(Some).map_err(unusable)
    }

    fn reach_by(&self, steps: &[Step], root: &Node, is_new: bool, draft: &mut Draft) -> Result<Option<Node>, Fault> {
        let Some((parent, missing)) = walk(steps, root, draft)? else { return Ok(None) };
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
        let children: Vec<_> = parent.children().collect();
        let split = match first.test {
            SimpleStep::Attribute(_) => 0,
            _ => children.iter().position(|child| first.precedes(child)).unwrap_or(children.len()),
        };
        let grown = parent.rebuild(|builder| {
            builder.reopen(&parent);
            parent.attributes().chain(children[..split].iter().cloned()).for_each(|node| _ = builder.copy(&node));
            create(builder, missing, &counts);
            children[split..].iter().for_each(|node| _ = builder.copy(node));
            builder.end_element();
        });
        let reached = walk(steps, &grown.map_err(unusable)?.root_element(), draft)?;
        Ok(reached.filter(|(_, missing)| missing.is_empty()).map(|(node, _)| node))
    }
}

/// The last node on the path that exists, and the steps that are left. `None` if a step is ambiguous.
fn walk<'s>(steps: &'s [Step], root: &Node, draft: &Draft) -> Result<Option<(Node, &'s [Step])>, Fault> {
    let mut at = root.clone();
    for (done, step) in steps.iter().enumerate() {
        match &step.select(&at, draft)?[..] {
            [] if step.test != SimpleStep::Text => return Ok(Some((at, &steps[done..]))),
            [next] => at = next.clone(),
            _ => return Ok(None),
        }
    }
    Ok(Some((at, &[])))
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
