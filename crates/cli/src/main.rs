//! The `doorbell` command.

mod adapters;
mod audit;
mod backend;
mod bench;
mod bless;
mod corpus;
mod diff;
mod info;
mod names;
mod numbers;
mod output;
mod packets;
mod pictures;
mod replay;
mod rewrite;
#[cfg(target_os = "linux")]
mod run;
mod selftest;
mod shaders;
mod spans;
mod stepping;
mod survey;
mod trim;
mod warm;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use tracing_subscriber::EnvFilter;

const EXAMPLES: &str = "\
Examples:
  doorbell replay captures/ --junit results.xml    Replay a folder of captures in CI
  doorbell replay bad.pm4cap --report report/      Find the draw behind a failed check
  doorbell packets bad.pm4cap --frame 300          List one frame's packets
  doorbell run --capture app.pm4cap -- ./app       Capture an OpenGL or Vulkan program

Exit status: 0 all well; 1 a check failed; 2 bad input, a guest fault or no usable device.";

/// Replays and inspects PM4 captures of PS4, PS5 and AMD PC GPUs.
#[derive(Parser)]
#[command(name = "doorbell", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Replay(Box<replay::Command>),
    Packets(packets::Command),
    Spans(spans::Command),
    Audit(audit::Command),
    Shaders(shaders::Command),
    Diff(diff::Command),
    Trim(trim::Command),
    Bless(bless::Command),
    Bench(bench::Command),
    Warm(warm::Command),
    Info(info::Command),
    Adapters(adapters::Command),
    Selftest(selftest::Command),
    #[cfg(target_os = "linux")]
    Run(run::Command),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  doorbell completions bash > ~/.local/share/bash-completion/completions/doorbell"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Worker,
}

/// How a command ended, from best to worst. The number is the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Passed,
    CheckFailed,
    Error,
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "doorbell", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

impl Command {
    fn run(self) -> Result<ExitCode> {
        let passed = |()| Status::Passed;
        let status = match self {
            Self::Replay(command) => command.run(),
            Self::Packets(command) => command.run().map(passed),
            Self::Spans(command) => command.run().map(passed),
            Self::Audit(command) => command.run().map(passed),
            Self::Shaders(command) => command.run().map(passed),
            Self::Diff(command) => command.run(),
            Self::Trim(command) => command.run(),
            Self::Bless(command) => command.run(),
            Self::Bench(command) => command.run(),
            Self::Warm(command) => command.run(),
            Self::Info(command) => command.run().map(passed),
            Self::Adapters(command) => command.run().map(passed),
            Self::Selftest(command) => command.run(),
            #[cfg(target_os = "linux")]
            Self::Run(command) => return command.run(),
            Self::Completions { shell } => completions(shell).map(passed),
            Self::Worker => replay::serve().map(passed),
        };
        Ok(ExitCode::from(status? as u8))
    }
}

/// Whoever read standard output, such as `head`, has had enough.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

fn main() -> ExitCode {
    // Mesa's layer for choosing a device prints errors wherever there is no desktop, and --adapter does its job.
    // SAFETY: no other thread has been started.
    unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    if std::env::var_os(EnvFilter::DEFAULT_ENV).is_some() {
        let log = tracing_subscriber::fmt().with_env_filter(EnvFilter::from_default_env()).with_thread_names(true);
        let spans = tracing_subscriber::fmt::format::FmtSpan::CLOSE;
        log.with_span_events(spans).with_ansi(std::io::stderr().is_terminal()).with_writer(std::io::stderr).init();
    }
    match Arguments::parse().command.run() {
        Ok(code) => code,
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("doorbell: {}", names::printable(&format!("{error:#}")));
            ExitCode::from(Status::Error as u8)
        }
    }
}
