//! A connection's temporary destinations. Each has a private name, which the client chose, and a public one, by which
//! everyone else knows it. Two connections that choose one name get two destinations. A JMS client's two names are
//! the same.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use baton_model::Destination;

/// Clones share the names.
#[derive(Clone, Default)]
pub struct Temporaries(Arc<Mutex<Names>>);

#[derive(Default)]
struct Names {
    public: HashMap<Destination, Destination>,
    private: HashMap<Destination, Destination>,
}

impl Temporaries {
    /// `None` unless the destination is one of these.
    pub fn private(&self, public: &Destination) -> Option<Destination> {
        is_temporary(public).then(|| self.names().private.get(public).cloned())?
    }

    pub(super) fn public(&self, private: &Destination) -> Option<Destination> {
        self.names().public.get(private).cloned()
    }

    /// By its public name.
    pub(super) fn has(&self, public: &Destination) -> bool {
        self.names().private.contains_key(public)
    }

    pub(super) fn remove(&self, public: &Destination) {
        let mut names = self.names();
        names.private.remove(public).and_then(|private| names.public.remove(&private));
    }

    pub(super) fn count(&self) -> usize {
        self.names().public.len()
    }

    pub(super) fn add(&self, private: Destination, public: Destination) {
        let mut names = self.names();
        names.public.insert(private.clone(), public.clone());
        names.private.insert(public, private);
    }

    fn names(&self) -> MutexGuard<'_, Names> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn is_temporary(destination: &Destination) -> bool {
    matches!(destination, Destination::TemporaryQueue(_) | Destination::TemporaryTopic(_))
}
