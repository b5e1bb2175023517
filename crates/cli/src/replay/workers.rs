//! Running jobs in other processes, so that a crash or a hang costs only its own capture.

use super::job::{Job, Results};
use anyhow::{Context, Result, anyhow};
use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// Starts each answer, since a driver or a validation layer may print to standard output too.
const ANSWER: &str = "doorbell-results ";

/// What a worker process does: a job from each line of standard input, and its results on a line of standard output.
pub fn serve() -> Result<()> {
    let (sender, jobs) = bounded(0);
    // The end of input means that the parent has gone, and nobody wants the job in hand.
    std::thread::spawn(move || {
        let _ = std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line));
        std::process::exit(0);
    });
    for line in jobs {
        let results = serde_json::from_str::<Job>(&line)?.run();
        writeln!(std::io::stdout(), "\n{ANSWER}{}", serde_json::to_string(&results)?)?;
    }
    Ok(())
}

struct Process {
    child: Child,
    answers: Receiver<String>,
}

impl Process {
    fn start() -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        let mut child = command
            .arg("worker")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start a worker")?;
        let (output, (sender, answers)) = (BufReader::new(child.stdout.take().expect("it is piped")), bounded(1));
        std::thread::spawn(move || {
            for line in output.split(b'\n').map_while(Result::ok).filter(|line| !line.is_empty()) {
                let line = String::from_utf8_lossy(&line);
                match line.strip_prefix(ANSWER) {
                    Some(answer) => drop(sender.send(answer.to_owned())),
                    None => eprintln!("{line}"),
                }
            }
        });
        Ok(Self { child, answers })
    }

    fn run(&mut self, job: &Job, timeout: Duration) -> Result<Results> {
        writeln!(self.child.stdin.as_ref().expect("it is piped"), "{}", serde_json::to_string(job)?)?;
        match self.answers.recv_timeout(timeout) {
            Ok(answer) => Ok(serde_json::from_str(&answer)?),
            Err(RecvTimeoutError::Timeout) => Err(timed_out(timeout)),
            Err(RecvTimeoutError::Disconnected) => Err(anyhow!("the replay crashed ({})", self.child.wait()?)),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn timed_out(timeout: Duration) -> anyhow::Error {
    anyhow!("the replay passed its limit of {} s (see --timeout)", timeout.as_secs_f64())
}

/// Runs jobs one after another.
pub struct Worker {
    isolated: bool,
    process: Option<Process>,
}

impl Worker {
    /// With one capture there are no others to protect, and profilers see more of one process.
    pub fn new(isolated: bool) -> Self {
        Self { isolated, process: None }
    }

    pub fn run(&mut self, job: &Job, timeout: Duration) -> Results {
        let results =
            if self.isolated { self.run_in_process(job, timeout) } else { Self::run_in_thread(job.clone(), timeout) };
        results.unwrap_or_else(|error| Results::lost(job, &error))
    }

    fn run_in_process(&mut self, job: &Job, timeout: Duration) -> Result<Results> {
        let mut process = self.process.take().map_or_else(Process::start, Ok)?;
        let results = process.run(job, timeout)?;
        self.process = Some(process);
        Ok(results)
    }

    fn run_in_thread(job: Job, timeout: Duration) -> Result<Results> {
        let (sender, results) = bounded(1);
        std::thread::Builder::new()
            .name("guest".into())
            .stack_size(8 << 20)
            .spawn(move || sender.send(job.run()).is_ok())?;
        results
            .recv_timeout(timeout)
            .map_err(|error| if error.is_timeout() { timed_out(timeout) } else { anyhow!("the replay crashed") })
    }
}
