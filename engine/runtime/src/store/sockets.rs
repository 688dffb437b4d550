//! Giving up connections to a server that has vanished without closing them, as after a failover.
//!
//! The driver has no timeout for an answer and does not show its sockets, and a connection that waits keeps its place in
//! its pool even when the waiting is cancelled. So the sockets are found among the process's descriptors, by their
//! peer's port, and shut down. Whatever waits on one then fails as it does on any lost connection.

use std::{
    fs::{self, DirEntry},
    net::{Shutdown, SocketAddr, TcpStream},
    os::{fd::BorrowedFd, unix::fs::FileTypeExt},
};

use sqlx::postgres::PgConnectOptions;

/// The connections to PostgreSQL that were open at one moment, by their own addresses.
pub struct Sockets {
    port: u16,
    addresses: Vec<SocketAddr>,
}

impl Sockets {
    /// A Unix socket always learns of its server's end, so those are left out.
    pub fn open_now(options: &PgConnectOptions) -> Self {
        let port = options.get_port();
        let is_tcp = options.get_socket().is_none() && !options.get_host().starts_with('/');
        let open = connected_to(port).filter(|_| is_tcp);
        Self { port, addresses: open.filter_map(|socket| socket.local_addr().ok()).collect() }
    }

    pub fn spare(&mut self, own_ports: &[i32]) {
        self.addresses.retain(|own| !own_ports.contains(&own.port().into()));
    }

    /// Shuts down those that are still open, and says how many they were.
    pub fn give_up(&self) -> usize {
        let is_listed = |socket: &TcpStream| socket.local_addr().is_ok_and(|own| self.addresses.contains(&own));
        let mut count = 0;
        for socket in connected_to(self.port).filter(is_listed) {
            count += usize::from(socket.shutdown(Shutdown::Both).is_ok());
            // Or a statement that is still unsent would arrive whenever the network mends.
            tokio::net::TcpSocket::from_std_stream(socket).set_zero_linger().ok();
        }
        count
    }
}

fn connected_to(port: u16) -> impl Iterator<Item = TcpStream> {
    let descriptors = fs::read_dir("/proc/self/fd").or_else(|_| fs::read_dir("/dev/fd"));
    let sockets = descriptors.into_iter().flatten().filter_map(|entry| copy_of(&entry.ok()?));
    sockets.filter(move |socket| socket.peer_addr().is_ok_and(|peer| peer.port() == port))
}

/// Its owner may close a descriptor at any time, and another may get its number. A copy stays what it was checked to be.
fn copy_of(descriptor: &DirEntry) -> Option<TcpStream> {
    let number = descriptor.file_name().to_str()?.parse::<u32>().ok()?.try_into().ok()?;
    if !fs::metadata(descriptor.path()).ok()?.file_type().is_socket() {
        return None;
    }
    // SAFETY: the number is not -1 and is only duplicated, which fails cleanly if it has been closed meanwhile.
    #[expect(unsafe_code, reason = "nothing safe leads from a descriptor's number to its socket")]
    let borrowed = unsafe { BorrowedFd::borrow_raw(number) };
    borrowed.try_clone_to_owned().ok().map(TcpStream::from)
}
