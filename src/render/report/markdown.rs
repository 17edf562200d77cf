//! The report for a ticket or a forum.

use super::{Block, Report, finding_facts};
use crate::base::words;

/// Escapes all that could start markup, a link or a mention.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if "\\`*_[]<>|#~&!@$".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}

/// The fence is longer than any run of backticks inside.
fn fenced(text: &str) -> String {
    let fence = "`".repeat(
        text.split(|c| c != '`')
            .map(str::len)
            .max()
            .unwrap_or(0)
            .max(2)
            + 1,
    );
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

fn facts(facts: &[(String, String)]) -> String {
    words::joined(
        facts
            .iter()
            .map(|(term, value)| format!("- **{term}:** {}", escape(value))),
        "\n",
    )
}

fn block(block: &Block) -> String {
    match block {
        Block::Heading(text) => format!("## {}", escape(text)),
        Block::Paragraph(text) => escape(text),
        Block::Code(text) | Block::Figure { text, .. } => fenced(text),
        Block::Facts(list) => facts(list),
        Block::Table { head, rows, marked } => {
            let cell = |text: &String, is_bold: bool| {
                if is_bold && !text.is_empty() {
                    format!("**{}**", escape(text))
                } else {
                    escape(text)
                }
            };
            let line = |row: &[String], is_bold| {
                format!(
                    "| {} |",
                    words::joined(row.iter().map(|text| cell(text, is_bold)), " | ")
                )
            };
            let body = rows
                .iter()
                .enumerate()
                .map(|(at, row)| line(row, marked.contains(&at)));
            words::joined(
                [line(head, false), "|---".repeat(head.len()) + "|"]
                    .into_iter()
                    .chain(body),
                "\n",
            )
        }
        Block::Finding(finding) => {
            format!(
                "### {} ({}): {}\n\n{}",
                escape(&finding.rule),
                finding.severity.name(),
                escape(&finding.message),
                facts(&finding_facts(finding))
            )
        }
    }
}

pub fn page(report: &Report) -> String {
    let verdict = report.verdict.name().to_uppercase();
    let opening = format!(
        "# {}\n\n*{}*\n\n**{verdict}.** {}",
        escape(&report.title),
        escape(&report.subtitle),
        escape(&report.summary)
    );
    words::joined(
        [opening].into_iter().chain(report.blocks.iter().map(block)),
        "\n\n",
    ) + "\n"
}
