//! The binary tables: config space and SMBIOS.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let config = gputopo::pci::config::Config(bytes);
    _ = (
        config.identity(),
        config.registers(),
        gputopo::input::tree::smbios::read(bytes),
    );
    assert!(
        config
            .serial_number()
            .is_none_or(|serial| serial.end <= bytes.len())
    );
});
