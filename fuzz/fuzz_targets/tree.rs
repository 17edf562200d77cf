//! A system tree or a capture, with no checksums in the way: a form feed, a path, a newline and its content, repeated.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut snapshot = gputopo::input::tree::Snapshot::default();
    for entry in bytes.split(|&byte| byte == 0x0c) {
        let mut parts = entry.splitn(2, |&byte| byte == b'\n');
        snapshot.add(
            String::from_utf8_lossy(parts.next().unwrap_or_default()),
            parts.next().unwrap_or_default(),
        );
    }
    if let Ok(evidence) = gputopo::input::Inputs::from_snapshot(&snapshot) {
        gputopo_fuzz::exercise(evidence);
    }
});
