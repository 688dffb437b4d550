//! `wait`. A deadline that has passed ends it at once.

use baton_model::{Fault, Timestamp, process::Timer};

use crate::{
    frame::FrameId,
    history::Happening,
    machine::{Done, Machine},
};

pub(crate) fn due(m: &Machine, id: FrameId, timer: &Timer) -> Result<Timestamp, Fault> {
    match timer {
        Timer::For(span) => Ok(m.context.now.plus(span.eval(&m.env(id))?)),
        Timer::Until(deadline) => deadline.eval(&m.env(id)),
    }
}

pub(super) fn start(m: &mut Machine, id: FrameId, timer: &Timer) -> Done {
    let due = due(m, id, timer)?;
    if due <= m.context.now {
        return m.finish(id);
    }
    let deadline = m.deadline(m.state.tree[id].node, due);
    m.state.tree.set_timer(id, deadline);
    Ok(())
}

pub(super) fn fire_alarm(m: &mut Machine, id: FrameId) -> Done {
    m.record(id, Happening::TimerFired);
    m.finish(id)
}
