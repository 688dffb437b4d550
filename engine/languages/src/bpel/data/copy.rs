//! `copy`: what each form of `from` reads, and the standard's replacement logic (section 8.4.2).

use std::sync::Arc;

use baton_model::{
    Fault, StandardFault, Value,
    soap::shape::{Content, Item, Shape},
};
use baton_xml::{Document, Edit, Node, NodeKind, XSI_NAMESPACE, xpath::Value as Outcome};

use super::{
    Draft,
    datum::Datum,
    endpoint::{self, Partner},
    expression::{Expression, Selector, is_decimal, single},
    fail,
    growth::Growth,
    lvalue::{Lvalue, Variable, alone},
    unusable,
};

/// One step of an `assign`.
pub type Operation = Box<dyn Fn(&mut Draft) -> Result<(), Fault> + Send + Sync>;
pub type Reader = Box<dyn Fn(&Draft) -> Result<Outcome, Fault> + Send + Sync>;
pub type Writer = Box<dyn Fn(Datum, &mut Draft) -> Result<(), Fault> + Send + Sync>;

pub struct Copy {
    pub from: FromSpec,
    pub to: Destination,
    pub keeps_name: bool,
    pub ignores_missing: bool,
    pub copies_lists: bool,
    pub truncates_numbers: bool,
}

pub enum FromSpec {
    Message(Variable),
    Selector(Selector),
    Expression(Expression),
    /// A literal, or the process's own endpoint reference.
    Fixed(Datum),
    /// A vendor's form, with what a message calls it.
    Other(String, Reader),
    Partner(Arc<Partner>),
}

pub enum Destination {
    Message(Variable),
    Whole(Lvalue),
    Inside {
        place: Lvalue,
        path: Box<Path>,
        growth: Option<Growth>,
    },
    /// A vendor's form.
    Other(Writer),
    Partner(Arc<Partner>),
}

impl Destination {
    /// The built-in type behind what it names, if that is known to be simple.
    fn base(&self) -> Option<&'static str> {
        match self {
            Self::Whole(place) if let Content::Simple(base) = place.item().content => Some(base),
            Self::Inside { growth, .. } => growth.as_ref()?.base,
            _ => None,
        }
    }
}

pub enum Path {
    /// Evaluated on the place's root element.
    Query(Expression),
    /// Starts with the place, as a variable.
    Expression(Expression),
}

impl Path {
    pub fn expression(&self) -> &Expression {
        let (Self::Query(expression) | Self::Expression(expression)) = self;
        expression
    }

    pub fn select(&self, root: &Node, draft: &Draft) -> Result<Outcome, Fault> {
        match self {
            Self::Query(query) => query.query(root, draft),
            Self::Expression(expression) => expression.locate(root, draft),
        }
    }

    /// The root of the place in the variable's own document, if the path can be followed there.
    fn root_in_place(&self, place: &Lvalue, draft: &Draft) -> Result<Option<Node>, Fault> {
        Ok(place.find(draft)?.filter(|root| !place.is_plain() && self.expression().can_start_at(root)))
    }

    /// The node that it selects, if that is one below the root of the place, in the variable's own document.
    pub fn existing(&self, place: &Lvalue, draft: &Draft) -> Result<Option<Node>, Fault> {
        let Some(root) = self.root_in_place(place, draft)? else { return Ok(None) };
        let selected = Some(self.select(&root, draft)?).filter(|selected| selected.count() == 1);
        let node = selected.and_then(|selected| writable(selected, &root.document()));
        Ok(node.filter(|node| node.ancestors().any(|ancestor| ancestor == root)))
    }
}

fn mismatch<T>(message: impl Into<String>) -> Result<T, Fault> {
    fail(StandardFault::MismatchedAssignmentFailure, message)
}

const NEEDS_ELEMENTS: &str = "keepSrcElementName needs an element on both sides of the copy";

impl Copy {
    pub fn new(from: FromSpec, to: Destination) -> Self {
        Self { from, to, keeps_name: false, ignores_missing: false, copies_lists: false, truncates_numbers: false }
    }

    pub fn run(&self, draft: &mut Draft) -> Result<(), Fault> {
        let datum = match &self.from {
            FromSpec::Message(variable) => return self.copy_message(variable, draft),
            FromSpec::Selector(selector) => self.selected(selector.select(draft)?, selector.label(), draft)?,
            FromSpec::Expression(expression) => self.selected(expression.evaluate(draft)?, &expression.text, draft)?,
            FromSpec::Other(label, read) => self.selected(read(draft)?, label, draft)?,
            FromSpec::Fixed(datum) => Some(datum.clone()),
            FromSpec::Partner(partner) => Some(Datum::Element(partner.reference(draft)?)),
        };
        let Some(datum) = datum else { return Ok(()) };
        match &self.to {
            Destination::Message(variable) => {
                mismatch(format!("`{}` holds a whole message, and the source is not one; name a part", variable.name))
            }
            Destination::Other(write) => write(datum, draft),
            Destination::Whole(place) => put(place, datum, self.keeps_name, draft),
            Destination::Inside { place, path, growth } => self.put_inside(place, path, growth.as_ref(), datum, draft),
            Destination::Partner(partner) => {
                draft.set(partner.variable, Value::from_xml(endpoint::normalise(&datum)?));
                Ok(())
            }
        }
    }

    /// `None` if that leaves nothing to do.
    fn selected(&self, outcome: Outcome, source: &str, draft: &mut Draft) -> Result<Option<Datum>, Fault> {
        if let (Outcome::Nodes(nodes), true) = (&outcome, self.copies_lists && outcome.count() > 1) {
            if let Destination::Inside { place, growth: Some(growth), .. } = &self.to
                && let Some(document) = growth.repeat(&whole_or_new(place, draft)?, nodes, draft)?
            {
                return place.store(draft, document).map(|()| None);
            }
            return Ok(Some(Datum::of(nodes[0].clone().into())));
        }
        if let Outcome::Number(number) = outcome
            && self.truncates_numbers
            && self.to.base().is_some_and(|base| is_decimal(base) && base != "decimal")
        {
            return Ok(Some(Datum::of(number.trunc().into())));
        }
        if self.ignores_missing && outcome.count() == 0 {
            return Ok(None);
        }
        single(outcome, source).map(|outcome| Some(Datum::of(outcome)))
    }

    fn copy_message(&self, from: &Variable, draft: &mut Draft) -> Result<(), Fault> {
        match (&from.shape, &self.to) {
            _ if self.keeps_name => mismatch(NEEDS_ELEMENTS),
            (Shape::Message(source), Destination::Message(Variable { id, shape: Shape::Message(target), .. }))
                if source.name == target.name =>
            {
                let value = if source.parts.is_empty() { from.complete(draft) } else { from.value(draft) }?;
                draft.set(*id, value);
                Ok(())
            }
            _ => mismatch(format!("`{}` can be copied only to a variable of its own message type", from.name)),
        }
    }

    fn put_inside(
        &self,
        place: &Lvalue,
        path: &Path,
        growth: Option<&Growth>,
        mut datum: Datum,
        draft: &mut Draft,
    ) -> Result<(), Fault> {
        if let Some(target) = path.existing(place, draft)? {
            let edit = edit(&target, datum, self.keeps_name)?;
            drop(target);
            return draft.edit(place.variable, edit);
        }
        if let Some(growth) = growth.filter(|_| !self.keeps_name)
            && let Some(root) = path.root_in_place(place, draft)?
            && path.select(&root, draft)?.count() == 0
            && let Some(edit) = growth.insertion(&root, &datum, draft)?
        {
            drop(root);
            return draft.edit(place.variable, edit);
        }
        let (is_new, root) = (place.find(draft)?.is_none(), whole_or_new(place, draft)?);
        let (mut selected, text) = (path.select(&root, draft)?, &path.expression().text);
        let mut document = root.document();
        if let Some(growth) = growth.filter(|_| selected.count() == 0)
            && let Some(node) = growth.reach(&root, is_new, draft)?
        {
            (document, selected) = (node.document(), node.into());
            if growth.to_text {
                datum = Datum::Text(datum.into_text()?);
            }
        }
        let Some(target) = writable(single(selected, text)?, &document) else {
            let message = format!("expected `{text}` to select an element, attribute or text of `{}`", place.label);
            return fail(StandardFault::SelectionFailure, message);
        };
        place.store(draft, replace(place.item(), &target, datum, self.keeps_name)?)
    }
}

/// The value of a place as a document of its own, which is empty if it has none yet.
fn whole_or_new(place: &Lvalue, draft: &Draft) -> Result<Node, Fault> {
    match place.find(draft)? {
        Some(element) => alone(&element),
        None => Ok(place.item().holding("").map_err(unusable)?.root_element()),
    }
}

fn writable(outcome: Outcome, document: &Document) -> Option<Node> {
    let Outcome::Nodes(mut nodes) = outcome else { return None };
    let node = nodes.pop().filter(|node| node.document().node() == document.node())?;
    match node.kind() {
        NodeKind::Document => Some(document.root_element()),
        NodeKind::Element | NodeKind::Attribute | NodeKind::Text => Some(node),
        _ => None,
    }
}

/// Copies to all of a place, which need not have a value yet.
pub fn put(place: &Lvalue, datum: Datum, keeps_name: bool, draft: &mut Draft) -> Result<(), Fault> {
    let item = place.item();
    if let Content::Simple(_) = item.content {
        return if keeps_name { mismatch(NEEDS_ELEMENTS) } else { place.store_text(draft, &datum.into_text()?) };
    }
    let target = match (place.find(draft)?, &datum) {
        (Some(element), _) => alone(&element)?,
        (None, Datum::Text(text)) if !keeps_name => return place.store_text(draft, text),
        (None, Datum::Element(source))
            if !keeps_name && item.distance(source.name()).is_none_or(|steps| steps == 0) =>
        {
            return place.store(draft, item.adopt(source).map_err(unusable)?);
        }
        (None, _) => item.holding("").map_err(unusable)?.root_element(),
    };
    place.store(draft, replace(item, &target, datum, keeps_name)?)
}

/// The document of `target`, which is the value of `item`, with `datum` in its place.
fn replace(item: &Item, target: &Node, datum: Datum, keeps_name: bool) -> Result<Document, Fault> {
    let document = target.document();
    let edit = match datum {
        Datum::Element(source) if *target == document.root_element() => {
            let keeps_name = keeps_name && item.is_element();
            if source.name() == target.name() || (keeps_name && item.recognises(&source)) {
                return source.to_document().map_err(unusable);
            }
            if keeps_name {
                return mismatch(format!("`{}` is not in the substitution group of `{}`", source.name(), item.root));
            }
            target.replace_content(&source).map_err(unusable)?
        }
        datum => edit(target, datum, keeps_name)?,
    };
    document.edited(&edit).map_err(unusable)
}

/// What puts `datum` in place of `target`.
fn edit(target: &Node, datum: Datum, keeps_name: bool) -> Result<Edit, Fault> {
    let edit = match datum {
        Datum::Element(source) if target.is_element() && keeps_name => target.replace_element(&source),
        Datum::Element(source) if target.is_element() => target.replace_content(&source),
        _ if keeps_name => return mismatch(NEEDS_ELEMENTS),
        // An element that is given text is no longer nil.
        datum if target.attribute_ns(XSI_NAMESPACE, "nil").is_some() => {
            let text = datum.into_text()?;
            target.replace_with(|builder| {
                builder.reopen(target);
                target.attributes().filter(|it| !it.is(XSI_NAMESPACE, "nil")).for_each(|it| _ = builder.copy(&it));
                builder.text(&text);
            })
        }
        datum => target.replace_text(&datum.into_text()?),
    };
    edit.map_err(unusable)
}
