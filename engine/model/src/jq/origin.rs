//! What is known of a datum beyond its JSON, above all that it is a variable with a few edits.
//!
//! Such a result is made in place, on the variable's spare copy, and only its edits are checked against the limits.
//! [`crate::value::edit`] explains the two copies.

use std::{cell::RefCell, mem};

use jaq_json::Val;

use super::{meter, paths};
use crate::{
    Value, json, nesting,
    value::{
        BodyError, Format,
        edit::{self, Edit, Operation, Source},
        strict,
    },
};

/// An evaluation that logs more than this changes too much for its edits to be of use.
const MAX_LOGGED: usize = 256;

/// An operation that does not say otherwise gives a [`Origin::Computed`] datum.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Computed,
    /// It is the expression's variable of this index, unchanged.
    Variable(u16),
    /// It is somewhere inside that variable.
    Inside(u16),
    /// This entry of the log made it.
    Logged(u16),
    /// It is `$settings`, and each key that is looked up in it is noted.
    Settings,
    /// It is a string that holds an XML document.
    Xml,
    /// It is a string that holds an HL7 message, which names its own charset.
    Hl7,
    /// It is the text that the expression's stylesheet of this index gave, which has an `encoding`.
    Stylesheet(u16),
    /// It is the HTML that such a stylesheet gave.
    Page(u16),
}

#[derive(Clone)]
pub struct Step {
    pub operation: Operation,
    pub path: Vec<Val>,
    pub operand: Val,
    /// How many nulls it has filled arrays with.
    pub padding: usize,
}

enum Entry {
    Variable(u16),
    /// What an update has taken out of a logged datum, to put it back changed.
    Part,
    /// With the entry that it follows.
    Step(u16, Step),
}

#[derive(Default)]
struct Log {
    variables: Vec<Value>,
    entries: Vec<Entry>,
}

thread_local! {
    /// jaq gives an operator no context to keep this in.
    static LOG: RefCell<Log> = RefCell::default();
}

/// The log of one evaluation, which ends when this is dropped.
pub struct Logging(());

impl Logging {
    pub fn begin(variables: &[Value]) -> Self {
        LOG.with_borrow_mut(|log| log.variables.extend_from_slice(variables));
        Self(())
    }

    /// The result as a value, if it is a variable with edits that are sure to keep it within the limits.
    pub fn edited(&self, result: &Val, origin: Origin) -> Option<Value> {
        let (first, steps) = trace(origin)?;
        let base = LOG.with_borrow(|log| match log.entries[usize::from(first)] {
            Entry::Variable(index) => log.variables.get(usize::from(index)).cloned(),
            _ => None,
        })?;
        let (mut weight, mut edits) = (base.weight(), Vec::new());
        for Step { operation, path, operand, padding } in steps {
            let depth = path.len() + meter::walk(&operand);
            let path = Val::Arr(path.into());
            if depth > nesting::limit() || !strict::is_proper(&path) || !strict::is_proper(&operand) {
                return None;
            }
            let [path, operand] = [path, operand].map(|json| Value::from_proper(json, None));
            weight += 2 * (path.weight() + padding) + operand.weight();
            edits.push(Edit::Json(operation, path, operand));
        }
        let value = (weight <= meter::MAX_BYTES && edit::are_light(&edits, &base))
            .then(|| Value::from_proper(result.clone(), Some(weight)))?;
        value.replace_source(Some(Source { base, edits }));
        Some(value)
    }
}

impl Drop for Logging {
    fn drop(&mut self) {
        LOG.with_borrow_mut(|log| {
            log.variables.clear();
            log.entries.clear();
        });
    }
}

/// The result as a value, if it is an object that has large variables as members, and is sure to be within the limits.
/// Those variables have been checked already.
pub fn wrapping(result: &Val, variables: &[Value]) -> Option<Value> {
    let Val::Obj(members) = result else { return None };
    let variable = |member| variables.iter().find(|it| it.has_as_json(member) && !it.is_small());
    members.values().find_map(variable)?;
    let (mut depth, mut weight) = (0, 1);
    for (key, member) in members.iter() {
        let (own_depth, own_weight) = match variable(member) {
            Some(variable) => (variable.depth(), variable.weight()),
            None => (meter::walk(member), strict::is_proper(member).then(|| json::size(member))?),
        };
        depth = depth.max(own_depth + 1);
        weight += strict::is_proper(key).then(|| json::size(key))? + own_weight + 2;
    }
    (depth <= nesting::limit() && weight <= meter::MAX_BYTES).then(|| Value::from_proper(result.clone(), Some(weight)))
}

fn push(entry: Entry) -> Origin {
    LOG.with_borrow_mut(|log| {
        if log.entries.len() == MAX_LOGGED {
            return Origin::Computed;
        }
        log.entries.push(entry);
        Origin::Logged(log.entries.len() as u16 - 1)
    })
}

/// The entry that a datum began with, and the steps since.
fn trace(origin: Origin) -> Option<(u16, Vec<Step>)> {
    let Origin::Logged(mut at) = origin else { return None };
    LOG.with_borrow(|log| {
        let mut steps = Vec::new();
        while let Entry::Step(before, step) = &log.entries[usize::from(at)] {
            steps.push(step.clone());
            at = *before;
        }
        steps.reverse();
        Some((at, steps))
    })
}

impl Origin {
    /// That of what is looked up in such a datum.
    pub fn inside(self) -> Self {
        match self {
            Self::Variable(index) | Self::Inside(index) => Self::Inside(index),
            _ => Self::Computed,
        }
    }

    /// Comes before a change to `json`. If that is a large variable, it becomes the spare copy, and is logged from now.
    pub fn prepare(self, json: &mut Val) -> Self {
        let variable = match self {
            Self::Logged(_) => return self,
            Self::Variable(index) => {
                LOG.with_borrow(|log| Some((index, log.variables.get(usize::from(index))?.clone())))
            }
            _ => None,
        };
        let Some((index, variable)) = variable.filter(|(_, it)| it.format() == Format::Json && !it.is_small()) else {
            return Self::Computed;
        };
        if let Some(Source { base, edits }) = variable.replace_source(None)
            && !edit::is_xml(&edits)
            && let Ok(spare) = catch_up(base, &edits)
        {
            *json = spare;
        }
        push(Entry::Variable(index))
    }

    /// That of a prepared datum after the step.
    pub fn after(self, step: impl FnOnce() -> Step) -> Self {
        if let Self::Logged(before) = self { push(Entry::Step(before, step())) } else { Self::Computed }
    }

    /// That of the `part` which an update takes from a prepared datum.
    pub fn taken(self, path: &[Val], part: &Val) -> Self {
        // A slice would mean other items after each step.
        let is_fixed = || path.iter().all(|step| matches!(step, Val::TStr(_) | Val::Num(_)));
        match (self, part) {
            (Self::Logged(_), Val::Arr(_) | Val::Obj(_) | Val::TStr(_)) if is_fixed() => push(Entry::Part),
            _ => Self::Computed,
        }
    }

    /// That of a prepared datum once what was `taken` is back as `changed`, if logged steps made the one from the other.
    pub fn put_back(self, path: &[Val], taken: Self, changed: Self) -> Option<Self> {
        let (_, steps) = trace(changed).filter(|(first, _)| taken == Self::Logged(*first))?;
        let nested = |step: Step| Step { path: [path, &step.path[..]].concat(), ..step };
        Some(steps.into_iter().fold(self, |origin, step| origin.after(|| nested(step))))
    }
}

/// The JSON of `base` after the edits, which are made in place where nothing else holds it.
fn catch_up(base: Value, edits: &[Edit]) -> Result<Val, String> {
    let read = |value: &Value| value.json().cloned().map_err(|error| error.0);
    let mut json = read(&base)?;
    drop(base);
    for edit in edits {
        let Edit::Json(operation, path, operand) = edit else { return Err("expected an edit of JSON".into()) };
        let (path, operand) = (read(path)?, read(operand)?);
        let path = items(&path)?;
        let mut part = if *operation == Operation::Set { Val::Null } else { paths::take(&mut json, path)? };
        match operation {
            Operation::Set => part = operand,
            Operation::Add => part = (mem::take(&mut part) + operand).map_err(|error| crate::excerpt(&error))?,
            Operation::Merge => paths::merge(&mut part, &operand),
            Operation::Delete => {
                paths::delete(&mut part, &items(&operand)?.iter().map(items).collect::<Result<Vec<_>, _>>()?)?
            }
        }
        paths::set(&mut json, path, part)?;
    }
    Ok(json)
}

fn items(array: &Val) -> Result<&[Val], String> {
    if let Val::Arr(items) = array { Ok(items) } else { Err(format!("expected a path, found {}", json::text(array))) }
}

/// Makes edits again that an evaluation has made.
pub fn replay(base: Value, edits: &[Edit]) -> Result<Value, BodyError> {
    meter::unlimited(|| catch_up(base, edits)).map(|json| Value::from_proper(json, None)).map_err(BodyError)
}
