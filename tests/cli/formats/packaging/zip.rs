//! Zip archives.

use std::fs::File;
use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::harness::{Workdir, assert_says, finish, items};
use crate::support::machine::*;

/// With data descriptors and zip64's fields, as a program that writes to a pipe makes it.
fn zipped(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new_stream(Vec::new());
    let options = SimpleFileOptions::default().large_file(true);
    for (name, content) in members {
        archive.start_file(*name, options).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn stored(name: &str, content: &[u8]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    archive.start_file(name, options).unwrap();
    archive.write_all(content).unwrap();
    archive.finish().unwrap().into_inner()
}

/// Sets a byte of the only member's two headers, by its offset in the local one.
fn with_header_byte(mut archive: Vec<u8>, offset: usize, value: u8) -> Vec<u8> {
    let central = archive.windows(4).rposition(|bytes| bytes == b"PK\x01\x02");
    archive[offset] = value;
    archive[central.unwrap() + offset + 2] = value;
    archive
}

#[test]
fn a_zip_is_read_from_a_pipe_and_within_another() {
    let inner = stored("ticket\\lspci.txt", x8_uplink().lspci().as_bytes());
    let outer = zipped(&[("a.zip", &inner), ("__MACOSX/._a.zip", &[0; 600])]);
    let workdir = Workdir::new();
    let report = workdir.write("ticket.zip", outer).doctor("ticket.zip");
    report.raises(&["error link-width"]);
    assert!(items(&report.json["unread"]).is_empty());

    let archive = File::open(workdir.path("ticket.zip")).unwrap();
    finish(workdir.command("doctor -").stdin(archive)).exits(2);
}

#[test]
fn a_zip_that_cannot_be_read_names_the_cause() {
    const FLAGS: usize = 6;
    const METHOD: usize = 8;
    const CHECKSUM: usize = 14;
    let whole = stored("lspci.txt", x8_uplink().lspci().as_bytes());
    for (archive, cause) in [
        (with_header_byte(whole.clone(), FLAGS, 1), "is encrypted"),
        (
            with_header_byte(whole.clone(), METHOD, 98),
            "another method",
        ),
        (
            with_header_byte(whole.clone(), CHECKSUM, !whole[CHECKSUM]),
            "damaged",
        ),
        (whole[..whole.len() - 30].to_vec(), "cut short"),
    ] {
        let workdir = Workdir::new();
        let run = workdir.write("in/a.zip", archive).run("doctor in/a.zip");
        assert_says(&run.exits(4).stderr, cause);

        let beside = workdir.write("in/b.txt", x8_uplink().lspci()).doctor("in");
        assert_says(beside.json["unread"][0]["why"].as_str().unwrap(), cause);
        assert_eq!(beside.json["unread"][0]["blocks_pass"], true);
    }
}

#[test]
fn a_fleet_may_be_zipped() {
    let lspci = x8_uplink().lspci();
    let rack = zipped(&[
        ("rack/node1/lspci.txt", lspci.as_bytes()),
        ("rack/node2/lspci.txt", lspci.as_bytes()),
    ]);
    let run = Workdir::new().write("rack.zip", rack).run("fleet rack.zip");
    run.says("2 machines").says("node[1-2]");
}
