//! Any input file: every text format, archives and compression, saved diagnoses and policies.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = toml::from_slice::<gputopo::rules::policy::Policy>(bytes);
    let Ok(mut inputs) = gputopo::input::Inputs::from_bytes("input", bytes) else {
        return;
    };
    if let Some(Ok(diagnosis)) = inputs
        .saved_diagnosis
        .take()
        .map(|json| serde_json::from_str(&json))
    {
        gputopo_fuzz::compare(diagnosis);
    }
    if let Ok(evidence) = inputs.into_evidence(None) {
        gputopo_fuzz::exercise(evidence);
    }
});
