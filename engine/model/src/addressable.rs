//! Names that can stand in a URL's path. Clients read `.` and `..` there as steps between folders, however they are
//! escaped, so nothing new may be given such a name. What is stored under one stays readable.

use crate::Destination;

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
