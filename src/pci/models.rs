//! What is known about GPU models, by name: a pasted benchmark has nothing else.

use super::Link;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Card,
    /// SXM or OAM: screwed to a baseboard, and not for the user to reseat.
    Module,
    /// Soldered into a laptop.
    Mobile,
    /// Reaches host memory over NVLink-C2C or Infinity Fabric. Its PCIe link carries no copies.
    Coherent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Model {
    /// The best link that the model is built for.
    pub link: Option<Link>,
    /// Set where the board has fewer lanes than its chip may advertise.
    pub wired_width: Option<u8>,
    pub form: Form,
    /// Consumer models have neither PCIe peer-to-peer nor GPUDirect RDMA.
    pub consumer: bool,
}

/// Generation, width and the names that have them. The first match wins; `*` lets a name run on.
const LINKS: &[(u32, u32, &[&str])] = &[
    (4, 4, &["a16", "rx 6400*", "rx 6500*"]),
    (5, 8, &["rtx 5060", "rtx 5050", "rtx pro 2000"]),
    (
        4,
        8,
        &[
            "rtx 4060",
            "rtx 3050",
            "rtx 2000 ada",
            "rtx a1000",
            "rtx a400",
            "a2",
            "arc a380",
            "arc a310",
            "arc b5*",
        ],
    ),
    (4, 8, &["rx 5500*", "rx 6600*", "rx 6650*", "rx 7600*"]),
    (3, 4, &["gt 1030", "gt 1010"]),
    (2, 8, &["gt 710", "gt 720"]),
    (6, 16, &["b300"]),
    (
        5,
        16,
        &[
            "h100",
            "h200",
            "h800",
            "h20",
            "b100",
            "b200",
            "rtx 507*",
            "rtx 508*",
            "rtx 509*",
            "blackwell",
            "mi3*",
        ],
    ),
    (
        3,
        16,
        &[
            "quadro rtx",
            "titan rtx",
            "rtx 206*",
            "rtx 207*",
            "rtx 208*",
            "gtx 16*",
            "gtx 10*",
            "gtx 9*",
            "titan",
        ],
    ),
    (
        4,
        16,
        &[
            "a100", "a800", "a10", "a10g", "a30", "a40", "l4", "l20", "l40", "l40s", "ada",
            "rtx a*",
        ],
    ),
    (
        4,
        16,
        &[
            "rtx 30*", "rtx 407*", "rtx 408*", "rtx 409*", "mi100", "mi2*",
        ],
    ),
    (
        3,
        16,
        &[
            "v100*", "t4", "p100", "p40", "p4", "m40", "m60", "k40*", "k80", "gtx 690", "gtx 680",
            "gtx 7*",
        ],
    ),
    (
        2,
        16,
        &[
            "m20*", "c20*", "k20*", "c1060", "gtx 5*", "gtx 4*", "gtx 2*",
        ],
    ),
    (1, 16, &["8800 gtx", "8800 ultra"]),
];

const COHERENT: &[&str] = &["gh200", "gb200", "gb300", "gb10", "mi300a"];
const MODULES: &[&str] = &[
    "sxm*", "hbm3", "b200", "b300", "h200", "h20", "mi250*", "mi300x", "mi325x", "mi35*",
];
const MOBILE: &[&str] = &["mobile", "laptop", "mx*", "mac edition"];
const CONSUMER: &[&str] = &[
    "geforce",
    "titan",
    "radeon rx",
    "radeon hd",
    "radeon r*",
    "arc",
    "nvs",
];

/// Whether `pattern` stands in `name` as whole words. Both are in lower case.
fn has(name: &str, pattern: &str) -> bool {
    let (pattern, runs_on) = pattern
        .strip_suffix('*')
        .map_or((pattern, false), |stem| (stem, true));
    let name = name.as_bytes();
    let is_break = |at: usize| {
        name.get(at)
            .is_none_or(|byte| !byte.is_ascii_alphanumeric())
    };
    let mut starts =
        memchr::memchr_iter(pattern.as_bytes()[0], name).filter(|&at| is_break(at.wrapping_sub(1)));
    starts.any(|at| {
        name[at..].starts_with(pattern.as_bytes()) && (runs_on || is_break(at + pattern.len()))
    })
}

/// NVIDIA's mobile chips end in M: GK104M, GF108GLM.
fn has_mobile_chip(name: &str) -> bool {
    name.split(' ').any(|word| {
        let chip = word
            .strip_suffix("glm")
            .or(word.strip_suffix("bm"))
            .or(word.strip_suffix('m'))
            .unwrap_or_default();
        let family = chip.trim_end_matches(|c: char| c.is_ascii_digit());
        (1..=2).contains(&family.len())
            && chip.len() >= family.len() + 2
            && family.starts_with(['g', 't', 'a'])
    })
}

/// Whether two tools' names could be of one model, as "NVIDIA H100 80GB HBM3" and "H100 SXM5 80GB" are.
pub fn could_be_same(a: &str, b: &str) -> bool {
    let model_number = |name: &str| {
        let mut words = name
            .split(|c: char| !c.is_ascii_alphanumeric())
            .map(str::to_ascii_lowercase);
        words
            .find(|word| word.contains(|c: char| c.is_ascii_digit()))
            .filter(|_| !name.contains(':'))
    };
    let is_in = |number: &str, name: &str| has(&name.to_ascii_lowercase(), number);
    model_number(a)
        .zip(model_number(b))
        .is_none_or(|(ours, theirs)| is_in(&ours, b) || is_in(&theirs, a))
}

/// One NVLink's line rate in one direction.
pub fn nvlink_gb_s(name: &str) -> f64 {
    const RATES: [(f64, &[&str]); 3] = [
        (50.0, &["b100", "b200", "b300", "gb200", "gb300"]),
        (20.0, &["p100", "gp100"]),
        (14.06, &["rtx 3090", "rtx a*", "a40"]),
    ];
    let name = name.to_ascii_lowercase();
    RATES
        .iter()
        .find(|(_, models)| models.iter().any(|model| has(&name, model)))
        .map_or(25.0, |(rate, _)| *rate)
}

impl Model {
    pub fn named(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let any = |patterns: &[&str]| patterns.iter().any(|pattern| has(&name, pattern));
        let form = if any(COHERENT) {
            Form::Coherent
        } else if any(MOBILE) || has_mobile_chip(&name) {
            Form::Mobile
        } else if any(MODULES) && !any(&["nvl", "pcie"]) {
            Form::Module
        } else {
            Form::Card
        };
        let link = LINKS
            .iter()
            .find(|row| any(row.2))
            .and_then(|row| Link::new(row.0, row.1));
        // The RTX 3050 on the larger GA106 chip is one of the boards that advertise lanes that they lack.
        let wired_width = link
            .map(|link| link.width)
            .filter(|&width| width < 16 && form == Form::Card);
        let is_fixed = matches!(form, Form::Card | Form::Module);
        Self {
            link: link.filter(|_| is_fixed),
            wired_width,
            form,
            consumer: any(CONSUMER) || form == Form::Mobile,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_matched_as_whole_words() {
        for (name, link, form) in [
            ("NVIDIA A100-SXM4-40GB", Link::new(4, 16), Form::Module),
            ("NVIDIA H100 80GB HBM3", Link::new(5, 16), Form::Module),
            ("NVIDIA H200 NVL", Link::new(5, 16), Form::Card),
            ("NVIDIA GH200 480GB", None, Form::Coherent),
            ("GB202 [GeForce RTX 5090]", Link::new(5, 16), Form::Card),
            ("Quadro RTX 5000", Link::new(3, 16), Form::Card),
            ("NVIDIA RTX A4000", Link::new(4, 16), Form::Card),
            ("NVIDIA RTX A400", Link::new(4, 8), Form::Card),
            ("Tesla M2090", Link::new(2, 16), Form::Card),
            ("GT215M [GeForce GT 335M]", None, Form::Mobile),
        ] {
            let model = Model::named(name);
            assert_eq!((model.link, model.form), (link, form), "{name}");
        }
    }
}
