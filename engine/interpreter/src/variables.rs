//! Reading and writing variables. Each lives in the nearest enclosing frame of the node that owns it.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use baton_model::{
    InstanceId, MessageId, Process, Timestamp, Value,
    process::{Changes, Env, LinkId, NodeId, Trial, VariableId},
    setting::SettingValues,
    value::{Format, TEXT},
};

use crate::{Context, Rejection, State, frame::FrameId, history, links, machine::Machine, tree::Tree};

/// The instance as one activity sees it.
pub(crate) struct View<'a, 'c> {
    tree: &'a Tree,
    context: &'a Context<'c>,
    frame: FrameId,
    settings_read: &'a RefCell<Vec<(NodeId, FrameId, String)>>,
    trial: Option<&'a Trial>,
}

impl Env for View<'_, '_> {
    fn variable(&self, id: VariableId) -> Option<Value> {
        let (_, owner) = self.tree.enclosing(self.frame, self.context.process[id].owner)?;
        owner.locals.variables.get(&id).cloned()
    }

    fn link(&self, id: LinkId) -> bool {
        links::status(self.tree, self.context.process, self.frame, id) == Some(true)
    }

    fn now(&self) -> Timestamp {
        self.context.now
    }

    fn instance(&self) -> InstanceId {
        self.context.instance
    }

    fn execution(&self) -> MessageId {
        MessageId::derived(self.context.instance, self.frame.0)
    }

    fn secret_id(&self) -> MessageId {
        (self.context.conceal)(self.execution())
    }

    fn version(&self) -> u32 {
        self.context.version
    }

    fn settings(&self) -> &SettingValues {
        self.context.settings
    }

    fn note_setting(&self, name: String) {
        self.settings_read.borrow_mut().push((self.tree[self.frame].node, self.frame, name));
    }

    fn trial(&self) -> Option<&Trial> {
        self.trial
    }
}

impl<'c> Machine<'_, 'c> {
    pub fn env(&self, frame: FrameId) -> View<'_, 'c> {
        let (settings_read, trial) = (&self.settings_read, self.trial.as_ref());
        View { tree: &self.state.tree, context: self.context, frame, settings_read, trial }
    }

    pub fn assign(&mut self, id: FrameId, changes: Changes) {
        let node = self.state.tree[id].node;
        for (variable, value) in changes {
            self.write(id, Some(node), variable, value);
        }
    }

    fn write(&mut self, from: FrameId, by: Option<NodeId>, variable: VariableId, value: Value) {
        self.record_settings();
        let declared = &self.process[variable];
        let (owner, _) = self.state.tree.enclosing(from, declared.owner).expect("a variable is set inside its owner");
        let variables = &mut self.state.tree[owner].locals.variables;
        variables.get(&variable).into_iter().for_each(|old| value.note_predecessor(old));
        let old = variables.insert(variable, value.clone());
        if !declared.hidden {
            let rounds = self.rounds(from);
            history::record_change(&mut self.effects.history, by, rounds, variable, old.as_ref(), value);
        }
    }
}

/// The variable that each name means to an operator: the one that the activity with the incident sees, or else the
/// outermost and oldest.
pub(crate) fn by_name<'p>(state: &State, process: &'p Process) -> BTreeMap<&'p Arc<str>, (FrameId, VariableId)> {
    let incident = state.failure.as_ref().and_then(|failure| failure.frame);
    let frames = incident.into_iter().flat_map(|id| state.tree.chain(id)).chain(state.tree.samples());
    let mut seen = BTreeSet::new();
    let mut names = BTreeMap::new();
    for (id, frame) in frames.filter(|(_, frame)| seen.insert(frame.node)) {
        for (variable, declared) in (0..).map(VariableId).zip(&process.variables) {
            if declared.owner == frame.node && !declared.hidden {
                names.entry(&declared.name).or_insert((id, variable));
            }
        }
    }
    names
}

pub(crate) fn set_by_name(m: &mut Machine, values: Vec<(String, Value)>) -> Result<(), Rejection> {
    let names = by_name(m.state, m.process);
    let resolve = |(name, value): (String, Value)| {
        let Some(&(frame, variable)) = names.get(&Arc::from(name.as_str())) else {
            let known = names.keys().map(ToString::to_string).collect();
            return Err(Rejection::UnknownVariable { found: baton_model::excerpt(&name), known });
        };
        let value = match m.state.tree[frame].locals.variables.get(&variable) {
            Some(old) => as_document(old, value).map_err(|cause| Rejection::BadValue { name, cause })?,
            None => value,
        };
        Ok((frame, variable, value))
    };
    for (frame, variable, value) in values.into_iter().map(resolve).collect::<Result<Vec<_>, _>>()? {
        m.write(frame, None, variable, value);
    }
    Ok(())
}

/// An operator edits XML or text as a string, and a form as an object. It keeps its content type, or a partner would be
/// sent plain text or JSON.
fn as_document(old: &Value, new: Value) -> Result<Value, String> {
    if old.is_form()
        && let Ok(jaq_json::Val::Obj(fields)) = new.json()
    {
        let is_unchanged = old.json() == new.json();
        return if is_unchanged { Ok(old.clone()) } else { Value::form(fields, old.body().0).map_err(|error| error.0) };
    }
    let (new_type, bytes) = new.body();
    let fits = old.format() == Format::Text || (old.format() == Format::Xml && bytes.trim_ascii().starts_with(b"<"));
    let Some(old_type) = old.stored().0.filter(|_| fits && new_type == TEXT) else { return Ok(new) };
    let content_type = baton_model::value::with_charset(old_type, Some("utf-8"));
    let document = Value::received(Some(content_type.as_str()), bytes).map_err(|error| error.to_string())?;
    Ok(if document.format() == old.format() { document } else { new })
}
