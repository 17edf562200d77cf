//! Runs the real binary on a built machine, with the stand-in driver.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::description;
use crate::support::machine::Machine;

pub const BINARY: &str = env!("CARGO_BIN_EXE_gputopo");

/// `cargo test` builds it beside the binary, unless a single target is named.
static STAND_IN: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(BINARY).with_file_name("examples/libstand_in.so");
    assert!(
        library.exists(),
        "build the stand-in driver first: cargo build --examples"
    );
    library
});

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn finish(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Run {
        code: output
            .status
            .code()
            .unwrap_or_else(|| panic!("killed: {stderr}")),
        stdout,
        stderr,
    }
}

/// Whether some text holds a phrase, however it is wrapped.
#[track_caller]
pub fn assert_says(text: &str, phrase: &str) {
    let unwrapped = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(unwrapped.contains(phrase), "{phrase:?} is not in:\n{text}");
}

impl Run {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("exit {}: {}{}", self.code, self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn says(&self, phrase: &str) -> &Self {
        assert_says(&format!("{}{}", self.stdout, self.stderr), phrase);
        self
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn report(&self) -> Report {
        let report = Report(self.json());
        assert_eq!(
            report.0["verdict"],
            ["pass", "warn", "fail", "inconclusive"][self.code as usize]
        );
        report
    }
}

/// `doctor`'s JSON.
#[derive(Debug)]
pub struct Report(pub Value);

pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

impl Report {
    /// Warnings and errors, as "severity rule".
    pub fn alarms(&self) -> Vec<String> {
        let findings = items(&self.0["findings"])
            .iter()
            .filter(|finding| finding["severity"] != "note");
        findings
            .map(|finding| {
                format!(
                    "{} {}",
                    finding["severity"].as_str().unwrap(),
                    finding["rule"].as_str().unwrap()
                )
            })
            .collect()
    }

    #[track_caller]
    pub fn raises(&self, alarms: &[&str]) -> &Self {
        assert_eq!(self.alarms(), alarms, "{:#}", self.0["findings"]);
        self
    }

    #[track_caller]
    pub fn is(&self, verdict: &str) -> &Self {
        assert_eq!(
            self.0["verdict"], verdict,
            "{:#}{:#}",
            self.0["findings"], self.0["unchecked"]
        );
        self
    }

    pub fn has(&self, rule: &str) -> bool {
        items(&self.0["findings"])
            .iter()
            .any(|finding| finding["rule"] == rule)
    }

    #[track_caller]
    pub fn finding(&self, rule: &str) -> &Value {
        let found = items(&self.0["findings"])
            .iter()
            .find(|finding| finding["rule"] == rule);
        found.unwrap_or_else(|| panic!("no {rule} in {:#}", self.0["findings"]))
    }

    #[track_caller]
    pub fn finding_says(&self, rule: &str, phrase: &str) -> &Self {
        assert_says(&self.finding(rule).to_string(), phrase);
        self
    }

    #[track_caller]
    pub fn leaves_unchecked(&self, phrase: &str) -> &Self {
        assert_says(&self.0["unchecked"].to_string(), phrase);
        self
    }

    /// The figures of one GPU that have all of the given fields.
    pub fn rates(&self, gpu: usize, fields: Value) -> Vec<f64> {
        let has_fields = |figure: &&Value| {
            fields
                .as_object()
                .unwrap()
                .iter()
                .all(|(key, value)| figure[key] == *value)
        };
        items(&self.0["gpus"][gpu]["measurements"])
            .iter()
            .filter(has_fields)
            .map(|figure| figure["gb_s"].as_f64().unwrap())
            .collect()
    }

    pub fn measured(&self) -> Vec<usize> {
        (0..items(&self.0["gpus"]).len())
            .filter(|&gpu| !items(&self.0["gpus"][gpu]["measurements"]).is_empty())
            .collect()
    }
}

/// A scratch folder to run in. Commands are split at spaces, and name its files without a path.
pub struct Desk {
    folder: TempDir,
    is_live: bool,
}

impl Desk {
    pub fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            is_live: false,
        }
    }

    /// With the machine's sysfs in `root`, and the stand-in as its driver.
    pub fn live(machine: &Machine) -> Self {
        let desk = Self {
            is_live: true,
            ..Self::new()
        };
        machine.write_live(desk.folder.path(), &STAND_IN);
        desk
    }

    /// Makes the driver an older one, by spoiling the names of the entry points that it should lack.
    pub fn without_symbols(self, symbols: &[&str]) -> Self {
        let mut library = std::fs::read(&*STAND_IN).unwrap();
        for symbol in symbols {
            let places: Vec<usize> =
                memchr::memmem::find_iter(&library, &format!("\0{symbol}\0")).collect();
            assert!(!places.is_empty(), "{symbol}");
            places.into_iter().for_each(|at| library[at + 1] = b'x');
        }
        std::fs::remove_file(self.path("lib/stand-in.so")).unwrap();
        self.write("lib/stand-in.so", library);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        if self.is_live {
            command
                .env("LD_LIBRARY_PATH", self.path("lib"))
                .env("LD_PRELOAD", self.path("lib/stand-in.so"));
            command.env(description::VARIABLE, self.path("machine.json"));
        }
        command
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(words.split_whitespace());
        command
    }

    pub fn run(&self, words: &str) -> Run {
        finish(&mut self.command(words))
    }

    #[track_caller]
    pub fn doctor(&self, words: &str) -> Report {
        self.run(&format!(
            "doctor --format json {} {words}",
            if self.is_live { "--sysroot root" } else { "" }
        ))
        .report()
    }
}

#[track_caller]
pub fn probed(machine: &Machine) -> Report {
    Desk::live(machine).doctor("")
}

#[track_caller]
pub fn unprobed(machine: &Machine) -> Report {
    Desk::live(machine).doctor("--no-probe")
}

#[track_caller]
pub fn pasted(text: &str) -> Report {
    Desk::new().write("paste.txt", text).doctor("paste.txt")
}
