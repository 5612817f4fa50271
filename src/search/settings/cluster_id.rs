//! Passes the cluster's id to registry clients, which need it but are made before the source is
//! opened.

use std::sync::{Arc, Mutex};

type Listener = Box<dyn FnOnce(&str) + Send>;

/// An id that becomes known later. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct ClusterId(Arc<Mutex<ClusterIdState>>);

#[derive(Default)]
struct ClusterIdState {
    id: Option<String>,
    listeners: Vec<Listener>,
}

impl ClusterId {
    /// Calls `listener` once the source has given the id, which is before any record is read.
    pub(crate) fn when_known(&self, listener: impl FnOnce(&str) + Send + 'static) {
        let mut state = self.0.lock().expect("no listener panics");
        match &state.id {
            Some(id) => listener(id),
            None => state.listeners.push(Box::new(listener)),
        }
    }

    pub(crate) fn set(&self, id: String) {
        let mut state = self.0.lock().expect("no listener panics");
        for listener in state.listeners.drain(..) {
            listener(&id);
        }
        state.id = Some(id);
    }
}
