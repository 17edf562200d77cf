//! The parent's end of the worker. Nothing here waits without a bound.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::worker::{COMMAND, WITH_CUDA};
use super::{Fault, Reply, Request};
use crate::pci::Address;

type Answer = Result<Reply, Fault>;
/// `None` once the worker is gone.
type Waiting = Arc<Mutex<Option<HashMap<u64, Sender<Answer>>>>>;

pub struct Worker {
    child: Mutex<Child>,
    requests: Mutex<ChildStdin>,
    waiting: Waiting,
    next_id: AtomicU64,
    opened: Mutex<Vec<Address>>,
    deadline: Duration,
}

/// A request whose replies are still to come.
pub struct Call<'a> {
    worker: &'a Worker,
    id: u64,
    replies: Receiver<Answer>,
}

/// A CUDA toolkit's `stubs` folder holds a libcuda that fails every call.
fn library_path_without_stubs() -> Option<OsString> {
    let path = std::env::var_os("LD_LIBRARY_PATH")?;
    std::env::join_paths(std::env::split_paths(&path).filter(|folder| !folder.ends_with("stubs")))
        .ok()
}

impl Worker {
    /// Call from the main thread: the worker dies with the thread that started it.
    /// With `only`, CUDA sees just those UUIDs, so that a broken GPU cannot stop the others.
    pub fn start(with_cuda: bool, only: Option<&str>, deadline: Duration) -> io::Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(COMMAND).args(with_cuda.then_some(WITH_CUDA));
        command.envs(library_path_without_stubs().map(|path| ("LD_LIBRARY_PATH", path)));
        command.envs(only.map(|uuids| ("CUDA_VISIBLE_DEVICES", uuids)));
        // Copies need no kernels and two queues, and a context is quicker to make with less.
        command.envs([
            ("CUDA_MODULE_LOADING", "LAZY"),
            ("CUDA_DEVICE_MAX_CONNECTIONS", "2"),
            ("CUDA_CACHE_DISABLE", "1"),
        ]);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (requests, replies) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .ok_or(io::ErrorKind::BrokenPipe)?;

        let waiting = Waiting::new(Mutex::new(Some(HashMap::new())));
        let listeners = waiting.clone();
        std::thread::spawn(move || {
            // A driver may print to the same pipe.
            let lines = BufReader::new(replies).split(b'\n').map_while(Result::ok);
            for (id, answer) in
                lines.filter_map(|line| serde_json::from_slice::<(u64, Answer)>(&line).ok())
            {
                if let Some(listener) = listeners
                    .lock()
                    .unwrap()
                    .as_ref()
                    .and_then(|waiting| waiting.get(&id))
                {
                    _ = listener.send(answer);
                }
            }
            *listeners.lock().unwrap() = None;
        });
        Ok(Self {
            child: Mutex::new(child),
            requests: Mutex::new(requests),
            waiting,
            next_id: AtomicU64::new(0),
            opened: Mutex::default(),
            deadline,
        })
    }

    pub fn is_alive(&self) -> bool {
        self.waiting.lock().unwrap().is_some()
    }

    fn write(&self, id: u64, request: &Request) {
        let line =
            serde_json::to_string(&(id, request)).expect("requests have only string keys") + "\n";
        // If the worker is gone, whoever waits for the reply finds out.
        _ = self.requests.lock().unwrap().write_all(line.as_bytes());
    }

    pub fn begin(&self, request: &Request) -> Call<'_> {
        let (id, (listener, replies)) = (
            self.next_id.fetch_add(1, Ordering::Relaxed),
            mpsc::channel(),
        );
        if let Some(waiting) = self.waiting.lock().unwrap().as_mut() {
            waiting.insert(id, listener);
        }
        self.write(id, request);
        Call {
            worker: self,
            id,
            replies,
        }
    }

    pub fn ask(&self, request: &Request) -> Answer {
        let reply = self.begin(request).reply()?;
        if let Request::Open { gpu, .. } = request {
            self.opened.lock().unwrap().push(*gpu);
        }
        Ok(reply)
    }

    pub fn has_opened(&self, gpu: Address) -> bool {
        self.opened.lock().unwrap().contains(&gpu)
    }

    pub fn addresses(&self, request: &Request) -> Result<Vec<Address>, Fault> {
        if let Reply::Addresses(addresses) = self.ask(request)? {
            Ok(addresses)
        } else {
            Err(Fault::Died)
        }
    }

    pub fn sample(&self, gpu: Address, watch_traffic: bool) -> Result<super::Sample, Fault> {
        if let Reply::Sample(sample) = self.ask(&Request::Sample { gpu, watch_traffic })? {
            Ok(sample)
        } else {
            Err(Fault::Died)
        }
    }

    fn kill(&self) {
        _ = self.child.lock().unwrap().kill();
        *self.waiting.lock().unwrap() = None;
    }
}

impl Call<'_> {
    /// A worker that misses its deadline is killed.
    pub fn reply(&self) -> Answer {
        match self.replies.recv_timeout(self.worker.deadline) {
            Ok(answer) => answer,
            Err(RecvTimeoutError::Disconnected) => Err(Fault::Died),
            Err(RecvTimeoutError::Timeout) => {
                self.worker.kill();
                Err(Fault::Hung(self.worker.deadline))
            }
        }
    }

    pub fn release(&self, window: Duration) {
        self.worker.write(self.id, &Request::Release { window });
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if let Some(waiting) = self.worker.waiting.lock().unwrap().as_mut() {
            waiting.remove(&self.id);
        }
    }
}

impl Drop for Worker {
    /// Waits until the GPUs are free again, unless the worker is stuck in the kernel.
    fn drop(&mut self) {
        self.kill();
        let give_up = Instant::now() + self.deadline;
        while matches!(self.child.lock().unwrap().try_wait(), Ok(None)) && Instant::now() < give_up
        {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}
