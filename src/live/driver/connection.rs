//! The pipes to a worker process. Nothing here waits for it without a bound.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Fault;
use super::protocol::{Answer, Message, Request, RequestId};

const EXIT_POLL_INTERVAL: Duration = Duration::from_micros(200);

/// Who waits for the replies to which request.
#[derive(Default)]
struct Listeners {
    by_request: HashMap<RequestId, Sender<Answer>>,
    is_worker_gone: bool,
}

impl Listeners {
    /// Wakes all who wait, by closing their channels.
    fn hang_up(&mut self) {
        self.is_worker_gone = true;
        self.by_request.clear();
    }
}

pub(super) struct Connection {
    child: Mutex<Child>,
    requests: Mutex<ChildStdin>,
    listeners: Arc<Mutex<Listeners>>,
    next_id: AtomicU64,
    deadline: Duration,
}

impl Connection {
    pub(super) fn spawn(mut command: Command, deadline: Duration) -> io::Result<Self> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn()?;
        let requests = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let replies = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;

        let listeners = Arc::<Mutex<Listeners>>::default();
        let shared = Arc::clone(&listeners);
        std::thread::spawn(move || deliver(replies, &shared));
        Ok(Self {
            child: Mutex::new(child),
            requests: Mutex::new(requests),
            listeners,
            next_id: AtomicU64::new(0),
            deadline,
        })
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.listeners.lock().unwrap().is_worker_gone
    }

    /// Sends a request, and does not wait.
    pub(super) fn call(&self, request: &Request) -> Call<'_> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let replies = self.listen_for(id);
        self.send(id, request);
        Call {
            connection: self,
            id,
            replies,
        }
    }

    /// If the worker is gone, the channel is closed from the start.
    fn listen_for(&self, id: RequestId) -> Receiver<Answer> {
        let (sender, receiver) = mpsc::channel();
        let mut listeners = self.listeners.lock().unwrap();
        if !listeners.is_worker_gone {
            listeners.by_request.insert(id, sender);
        }
        receiver
    }

    fn send(&self, id: RequestId, request: &Request) {
        let line = Message { id, body: request }.to_line();
        // If the worker is gone, whoever waits for the reply finds out.
        _ = self.requests.lock().unwrap().write_all(line.as_bytes());
    }

    fn kill(&self) {
        _ = self.child.lock().unwrap().kill();
        self.listeners.lock().unwrap().hang_up();
    }

    fn is_process_running(&self) -> bool {
        matches!(self.child.lock().unwrap().try_wait(), Ok(None))
    }
}

impl Drop for Connection {
    /// Waits until the GPUs are free again, unless the worker is stuck in the kernel.
    fn drop(&mut self) {
        self.kill();
        let give_up = Instant::now() + self.deadline;
        while self.is_process_running() && Instant::now() < give_up {
            std::thread::sleep(EXIT_POLL_INTERVAL);
        }
    }
}

/// Passes each reply to its listener, until the worker's output closes.
fn deliver(replies: ChildStdout, listeners: &Mutex<Listeners>) {
    for line in BufReader::new(replies).split(b'\n').map_while(Result::ok) {
        // A driver may print to the same pipe.
        let Ok(reply) = serde_json::from_slice::<Message<Answer>>(&line) else {
            continue;
        };
        if let Some(listener) = listeners.lock().unwrap().by_request.get(&reply.id) {
            _ = listener.send(reply.body);
        }
    }
    listeners.lock().unwrap().hang_up();
}

/// A request whose replies are still to come.
pub(super) struct Call<'a> {
    connection: &'a Connection,
    id: RequestId,
    replies: Receiver<Answer>,
}

impl Call<'_> {
    /// A worker that misses its deadline is killed.
    pub(super) fn next_reply(&self) -> Answer {
        let deadline = self.connection.deadline;
        match self.replies.recv_timeout(deadline) {
            Ok(answer) => answer,
            Err(RecvTimeoutError::Disconnected) => Err(Fault::Died),
            Err(RecvTimeoutError::Timeout) => {
                self.connection.kill();
                Err(Fault::Hung(deadline))
            }
        }
    }

    /// Sends another request under the same ID.
    pub(super) fn follow_up(&self, request: &Request) {
        self.connection.send(self.id, request);
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.connection
            .listeners
            .lock()
            .unwrap()
            .by_request
            .remove(&self.id);
    }
}
