//! Waiting for the network, without the GIL.
//!
//! Python threads poll their streams themselves, so validators run where they were called. One
//! thread of ours drives sockets and timers, and never touches Python.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Wake, Waker};
use std::thread::Thread;
use std::time::Duration;

use pyo3::prelude::*;
use tokio::runtime::Runtime;

/// How long a signal such as Ctrl-C may go unseen.
const SIGNAL_DELAY: Duration = Duration::from_millis(50);

/// What does not outlast a fork.
pub struct Process {
    id: u32,
    pub runtime: Runtime,
    wake: Sender<u64>,
    woken: Mutex<Receiver<u64>>,
}

impl Process {
    pub fn current() -> PyResult<&'static Self> {
        static CURRENT: Mutex<Option<&Process>> = Mutex::new(None);
        let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(process) = current.filter(|process| process.id == std::process::id()) {
            return Ok(process);
        }
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("jsondrip")
            .enable_all()
            .build()?;
        let (wake, woken) = channel();
        let process = Self {
            id: std::process::id(),
            runtime,
            wake,
            woken: woken.into(),
        };
        Ok(current.insert(Box::leak(Box::new(process))))
    }

    /// Wakes the task that waits with `token` or, with none, this thread.
    pub fn waker(&'static self, token: Option<u64>) -> Waker {
        thread_local!(static THREAD: Waker = Arc::new(Unpark(std::thread::current())).into());
        match token {
            Some(token) => Arc::new(Announce(self, token)).into(),
            None => THREAD.with(Waker::clone),
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

struct Announce(&'static Process, u64);

impl Wake for Announce {
    fn wake(self: Arc<Self>) {
        let _ = self.0.wake.send(self.1);
    }
}

/// Sleeps until a stream that this thread has polled may have more, or for a moment.
#[pyfunction]
pub fn park(py: Python<'_>) -> PyResult<()> {
    py.detach(|| std::thread::park_timeout(SIGNAL_DELAY));
    py.check_signals()
}

/// Sleeps until streams that were polled with tokens may have more, and gives those tokens.
#[pyfunction]
pub fn next_woken(py: Python<'_>) -> PyResult<Vec<u64>> {
    let process = Process::current()?;
    Ok(py.detach(|| {
        let woken = process.woken.lock().unwrap_or_else(PoisonError::into_inner);
        woken.recv().into_iter().chain(woken.try_iter()).collect()
    }))
}
