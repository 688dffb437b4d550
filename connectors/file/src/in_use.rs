//! Whether a program on this machine has a file open for writing. Everything here blocks.
//!
//! Linux answers that exactly, but only to the file's owner. For other users' files it reports what they open, write
//! and close in a directory. It knows nothing of programs on other machines.

use std::{collections::HashMap, ffi::OsString};

#[cfg(target_os = "linux")]
pub use linux::is_open_for_writing;

/// What programs have done with the files of one directory since it was first followed.
#[derive(Default)]
pub struct Activity {
    #[cfg(target_os = "linux")]
    events: Option<std::os::fd::OwnedFd>,
    files: HashMap<OsString, Use>,
}

#[derive(Clone, Copy, Default)]
struct Use {
    /// Linux merges equal events that follow each other, so this can be wrong by itself.
    opened: u32,
    /// Since a writer last closed it.
    is_written: bool,
}

impl Activity {
    pub fn is_being_written(&self, name: &OsString) -> bool {
        self.files.get(name).is_some_and(|file| file.is_written && file.opened > 0)
    }
}

#[cfg(not(target_os = "linux"))]
pub fn is_open_for_writing(_: &std::fs::File) -> Option<bool> {
    None
}

#[cfg(not(target_os = "linux"))]
impl Activity {
    pub fn follow(&mut self, _: &cap_std::fs::Dir, _: impl Fn(&str) -> bool) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{
        ffi::{OsStr, c_int},
        fs::File,
        io,
        mem::MaybeUninit,
        os::{fd::AsRawFd, unix::ffi::OsStrExt},
    };

    use cap_std::fs::Dir;
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    use super::{Activity, Use};
    use crate::folder::path_of_open;

    const F_SETSIG: c_int = 10;
    /// NFS and three versions of SMB. They refuse a lease whenever their server has not granted one.
    const NETWORK_FILE_SYSTEMS: [u32; 4] = [0x6969, 0x517B, 0xFF53_4D42, 0xFE53_4D42];

    /// `None` if Linux does not say. It grants a lease for reading only on a file that nobody has open for writing.
    pub fn is_open_for_writing(file: &File) -> Option<bool> {
        if NETWORK_FILE_SYSTEMS.contains(&(rustix::fs::fstatfs(file).ok()?.f_type as u32)) {
            return None;
        }
        // A writer that comes during the lease raises a signal, which must be one that does not end this process.
        control(file, F_SETSIG, libc::SIGURG).ok()?;
        match control(file, libc::F_SETLEASE, libc::F_RDLCK) {
            Ok(()) => control(file, libc::F_SETLEASE, libc::F_UNLCK).ok().map(|()| false),
            Err(error) => (error.kind() == io::ErrorKind::WouldBlock).then_some(true),
        }
    }

    fn control(file: &File, command: c_int, argument: c_int) -> io::Result<()> {
        // SAFETY: The descriptor is open, and the commands above take a number and touch no memory.
        #[expect(unsafe_code, reason = "no safe library offers leases")]
        let result = unsafe { libc::fcntl(file.as_raw_fd(), command, argument) };
        if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    impl Activity {
        /// Catches up with what has happened to the files whose names are `wanted`.
        pub fn follow(&mut self, dir: &Dir, wanted: impl Fn(&str) -> bool) -> io::Result<()> {
            let events = match &mut self.events {
                Some(events) => events,
                none => none.insert(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?),
            };
            let changes = WatchFlags::CREATE | WatchFlags::MODIFY | WatchFlags::MOVE | WatchFlags::DELETE;
            let kinds = changes | WatchFlags::OPEN | WatchFlags::CLOSE | WatchFlags::EXCL_UNLINK;
            // Each time, since the directory may have been replaced.
            inotify::add_watch(&*events, path_of_open(dir), kinds)?;
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = inotify::Reader::new(&*events, &mut buffer);
            while let Ok(event) = reader.next() {
                let kind = event.events();
                let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                if kind.intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::IGNORED) {
                    self.files.clear();
                } else if let Some(name) = name.filter(|name| wanted(&name.to_string_lossy())) {
                    match after(kind, self.files.get(name).copied()) {
                        Some(file) => self.files.insert(name.to_owned(), file),
                        None => self.files.remove(name),
                    };
                }
            }
            Ok(())
        }
    }

    fn after(event: ReadFlags, before: Option<Use>) -> Option<Use> {
        let Use { opened, is_written } = before.unwrap_or_default();
        Some(match event {
            ReadFlags::CREATE => Use { opened: 0, is_written: true },
            ReadFlags::MOVED_TO => Use::default(),
            ReadFlags::OPEN => Use { opened: opened.saturating_add(1), is_written },
            // Its writer opened it before the directory was followed.
            ReadFlags::MODIFY if before.is_none() => Use { opened: 1, is_written: true },
            ReadFlags::MODIFY => Use { opened, is_written: true },
            ReadFlags::CLOSE_NOWRITE => Use { opened: opened.saturating_sub(1), is_written },
            ReadFlags::CLOSE_WRITE => Use { opened: opened.saturating_sub(1), is_written: false },
            _ => return None,
        })
    }
}
