use doorbell::Generation;
use doorbell::capture::{Buffer, Check, Commands, Info, Queue, QueueKind, Reader, Record, Submit, Writer};
use doorbell::packet::Stream;
use serde_json::Value;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const DATA: u64 = 0x10_0000;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../fixtures/captures/gfx10.3/{name}.pm4cap"))
}

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.out, self.err);
        self
    }

    /// Status 2, and one line with each of `words`.
    #[track_caller]
    pub fn refused(self, words: &[&str]) {
        let this = self.expect(2);
        assert!(this.err.lines().count() == 1 && words.iter().all(|word| this.err.contains(word)), "{}", this.err);
    }
}

/// A scratch folder, in which the command runs. Its name has a space and another script.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("呼び鈴 ").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_doorbell"));
        command.current_dir(&self.0).env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).env_remove("RUST_LOG");
        command.args(words.split(' ').map(|word| word.strip_prefix('@').map_or(OsStr::new(word).into(), fixture)));
        command
    }

    /// A word `@name` stands for that fixture.
    pub fn run(&self, words: &str) -> Ran {
        finish(&mut self.command(words))
    }

    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, records: &[Record]) {
        let mut writer = Writer::new(std::fs::File::create(self.path(name)).unwrap(), &Info::new("gfx10.3")).unwrap();
        records.iter().for_each(|record| writer.append(record).unwrap());
        writer.finish().unwrap();
    }
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { status: output.status.code().unwrap(), out, err }
}

pub fn records(path: &Path) -> Vec<Record> {
    Reader::open(path).unwrap().map(Result::unwrap).collect()
}

pub fn stream() -> Stream {
    Stream::new(Generation::Gfx10_3)
}

pub fn map() -> Record {
    Record::Map { address: DATA, size: 0x10_0000 }
}

pub fn submit(stream: &Stream) -> Record {
    let buffers = vec![Buffer { commands: Commands::Inline(stream.words().to_vec()), constants: None }];
    Record::Submit(Submit { queue: Queue { kind: QueueKind::Graphics, index: 0 }, after: Vec::new(), buffers })
}

pub fn check(name: &str, address: u64, value: u32) -> Record {
    Record::Check(Check::exact(name, address, value.to_le_bytes().into()))
}

/// A capture that stores 7, and expects `expected`.
pub fn storing(name: &str, expected: u32) -> Vec<Record> {
    vec![map(), submit(stream().write(DATA, &[7])), Record::Wait(0), check(name, DATA, expected)]
}
