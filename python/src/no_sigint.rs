//! Replaces `sigint.rs` where there are no Unix signals. Only the main thread then sees Ctrl-C.

pub(crate) struct SigintWatch;

impl SigintWatch {
    pub(crate) fn start() -> Self {
        Self
    }

    pub(crate) fn has_fired(&self) -> bool {
        false
    }
}
