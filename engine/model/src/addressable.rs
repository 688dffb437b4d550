//! Names that can stand in a URL's path. Clients read `.` and `..` there as steps between folders, however they are
//! escaped, so nothing new may be given such a name. What is stored under one stays readable.

use crate::{
    Channel, Destination, Process,
    diagnostic::{Diagnostics, Position},
    process::Recipient,
};

pub fn check(name: &str) -> Result<(), String> {
    match name {
        "." | ".." => Err(format!("expected a name other than `.` and `..`, which no URL can hold, found {name:?}")),
        _ => Ok(()),
    }
}

pub fn check_destination(destination: &Destination) -> Result<(), String> {
    match destination {
        Destination::Queue(name) | Destination::Topic(name) => check(name),
        Destination::TemporaryQueue(_) | Destination::TemporaryTopic(_) => Ok(()),
    }
}

/// For a new deployment.
pub(crate) fn check_process(process: &Process, diagnostics: &mut Diagnostics) {
    let sources = process.inbounds.iter().flat_map(|inbound| &inbound.channels).map(|channel| {
        let (Channel::Operation(name) | Channel::Queue(name) | Channel::Topic(name)) = channel;
        check(name)
    });
    let recipients = process.recipients.iter().map(|recipient| match recipient {
        Recipient::Destination(to) => check_destination(to),
        _ => Ok(()),
    });
    let schedules = process.schedules.iter().map(|schedule| check(&schedule.name));
    let mut all = sources.chain(recipients).chain(schedules).chain([check(&process.name)]);
    if let Some(cause) = all.find_map(Result::err) {
        let message = format!("for the process and its operations, queues, topics and schedules, {cause}");
        diagnostics.error(&process.file, Position::START, "invalidName", message);
    }
}
