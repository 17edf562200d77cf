//! A DIMM's socket and channel, as far as its names give them. Vendors agree on no scheme.

use crate::evidence::Dimm;

#[derive(Debug, PartialEq)]
pub(super) struct Position {
    pub socket: Option<String>,
    pub channel: Option<String>,
}

impl Position {
    pub(super) fn of(dimm: &Dimm) -> Self {
        let locator = dimm.locator.to_ascii_lowercase();
        let bank = dimm.bank.to_ascii_lowercase();
        Self {
            socket: socket(&locator).or_else(|| socket(&bank)),
            channel: channel(&locator, &bank),
        }
    }
}

fn is_number(label: &str) -> bool {
    label.parse::<u8>().is_ok()
}

fn socket(name: &str) -> Option<String> {
    let label = ["cpu", "proc", "p"]
        .iter()
        .find_map(|word| label_after(name, word))?;
    is_number(label).then(|| label.to_owned())
}

fn channel(locator: &str, bank: &str) -> Option<String> {
    let channel = match label_after(locator, "dimm") {
        Some(letter) if !is_number(letter) => letter,
        _ => label_after(locator, "channel").or_else(|| label_after(bank, "channel"))?,
    };
    // One socket can have several controllers, each with a channel A.
    let controller = label_after(locator, "controller").unwrap_or_default();
    Some(format!("{controller}{channel}"))
}

/// The number or single letter after a word: "1" after "cpu" in "cpu1_dimm_a2".
fn label_after<'a>(name: &'a str, word: &str) -> Option<&'a str> {
    for (start, _) in name.match_indices(word) {
        if name[..start].ends_with(|c: char| c.is_ascii_alphabetic()) {
            continue;
        }
        let rest = name[start + word.len()..].trim_start_matches([' ', '_', '-']);
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let letters = rest.bytes().take_while(u8::is_ascii_alphabetic).count();
        if digits > 0 || letters == 1 {
            return Some(&rest[..digits + letters]);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vendors_names_for_dimm_sockets() {
        for (locator, bank, socket, channel) in [
            ("P1-DIMMA2", "P0_Node0_Channel0_Dimm1", Some("1"), Some("a")),
            ("CPU2_DIMM_B1", "NODE 4", Some("2"), Some("b")),
            ("DIMM 0", "P0 CHANNEL B", Some("0"), Some("b")),
            ("ChannelA-DIMM1", "BANK 0", None, Some("a")),
            ("Controller1-ChannelA", "BANK 0", None, Some("1a")),
            ("PROC 1 DIMM 10", "", Some("1"), None),
            ("A12", "", None, None),
        ] {
            let found = Position::of(&Dimm {
                locator: locator.into(),
                bank: bank.into(),
                bytes: 1,
            });
            assert_eq!(found.socket.as_deref(), socket, "{locator}");
            assert_eq!(found.channel.as_deref(), channel, "{locator}");
        }
    }
}
