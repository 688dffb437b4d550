//! `throw`, `rethrow` and `exit`.

use baton_model::{Fault, FaultName, process::Expr};

use super::catch;
use crate::{
    Status, exchange, faults,
    frame::FrameId,
    history::Happening,
    lifecycle,
    machine::{Done, Machine},
};

pub(super) fn throw(m: &mut Machine, id: FrameId, fault: &Expr<Fault>) -> Done {
    Err(fault.eval(&m.env(id))?)
}

/// Throws the fault as it was caught, whatever the handler has done to its variable.
pub(super) fn rethrow(m: &mut Machine, id: FrameId) -> Done {
    Err(catch::caught(m, id).clone())
}

pub(super) fn exit(m: &mut Machine, id: FrameId) -> Done {
    let fault = Fault::new(FaultName::plain("exit"), "the process exited before it replied");
    exchange::refuse_all(m, &faults::locate(m, id, fault).fault);
    m.mark(id, Happening::Completed);
    lifecycle::end(m, Status::Terminated, None);
    Ok(())
}
