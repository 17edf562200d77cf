//! A scratch folder to run in.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use super::{BINARY, Report, Run, finish};
use crate::support::description;
use crate::support::machine::Machine;

/// Where a live workdir has the stand-in driver.
const STAND_IN: &str = "lib/stand-in.so";

/// Commands are split at spaces, and name the folder's files without a path.
pub struct Workdir {
    folder: TempDir,
    is_live: bool,
}

impl Workdir {
    pub fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            is_live: false,
        }
    }

    /// With the machine's sysfs in `root`, and the stand-in as its driver.
    pub fn live(machine: &Machine) -> Self {
        let folder = TempDir::new().unwrap();
        machine.write_live(folder.path(), &built_stand_in());
        Self {
            folder,
            is_live: true,
        }
    }

    /// Makes the driver an older one, which lacks these entry points.
    pub fn without_symbols(self, symbols: &[&str]) -> Self {
        let mut library = fs::read(built_stand_in()).unwrap();
        for symbol in symbols {
            misspell(&mut library, symbol);
        }
        // It is a link, and writing through it would spoil the stand-in for every other test.
        fs::remove_file(self.path(STAND_IN)).unwrap();
        self.write(STAND_IN, library);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        let bytes = fs::read(self.path(name)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Any program. Of the tests' own environment it gets only `PATH`.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path());
        command.env_clear();
        command.env("PATH", env::var_os("PATH").unwrap());
        if self.is_live {
            command.env("LD_LIBRARY_PATH", self.path("lib"));
            command.env("LD_PRELOAD", self.path(STAND_IN));
            command.env(description::VARIABLE, self.path("machine.json"));
        }
        command
    }

    /// gputopo with these arguments, not yet started.
    pub fn command(&self, words: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(words.split_whitespace());
        command
    }

    #[track_caller]
    pub fn run(&self, words: &str) -> Run {
        finish(&mut self.command(words))
    }

    /// On a live workdir, it examines the workdir's machine.
    #[track_caller]
    pub fn doctor(&self, words: &str) -> Report {
        let sysroot = if self.is_live { "--sysroot root" } else { "" };
        let run = self.run(&format!("doctor --format json {sysroot} {words}"));
        run.report()
    }
}

/// `cargo test` builds it beside the binary, unless a single target is named.
fn built_stand_in() -> PathBuf {
    let library = Path::new(BINARY).with_file_name("examples/libstand_in.so");
    assert!(
        library.exists(),
        "build the stand-in driver first: cargo build --examples"
    );
    library
}

/// Changes the first letter of a symbol in a library's string tables, where NULs part the names.
fn misspell(library: &mut [u8], symbol: &str) {
    let name = format!("\0{symbol}\0");
    let offsets: Vec<usize> = memchr::memmem::find_iter(library, &name).collect();
    assert!(!offsets.is_empty(), "the stand-in has no {symbol}");
    for offset in offsets {
        library[offset + 1] = b'x';
    }
}
