//! The report as one page that needs no network and no script.

use quick_xml::escape::escape;

use super::{Block, Report, finding_facts};

const STYLE: &str = include_str!("report.css");

/// In prose, commands stand between backticks.
fn element(tag: &str, text: &str) -> String {
    let is_prose = matches!(tag, "p" | "dd" | "td") && text.matches('`').count().is_multiple_of(2);
    let span = |(at, span): (usize, &str)| {
        if at % 2 == 1 {
            element("code", span)
        } else {
            escape(span).into_owned()
        }
    };
    let inside = if is_prose {
        text.split('`').enumerate().map(span).collect()
    } else {
        escape(text).into_owned()
    };
    format!("<{tag}>{inside}</{tag}>")
}

fn facts(facts: &[(String, String)]) -> String {
    let previous = [""]
        .into_iter()
        .chain(facts.iter().map(|(term, _)| &**term));
    let entry = |((term, value), previous): (&(String, String), &str)| {
        element("dt", if term == previous { "" } else { term }) + &element("dd", value)
    };
    format!(
        "<dl>{}</dl>",
        facts.iter().zip(previous).map(entry).collect::<String>()
    )
}

fn block(block: &Block) -> String {
    match block {
        Block::Heading(text) => element("h2", text),
        Block::Paragraph(text) => element("p", text),
        Block::Code(text) => element("pre", text),
        Block::Facts(list) => facts(list),
        Block::Figure { svg, .. } => format!("<figure>{svg}</figure>"),
        Block::Table { head, rows, marked } => {
            let cells = |tag: &str, row: &[String]| {
                row.iter()
                    .map(|cell| element(tag, cell))
                    .collect::<String>()
            };
            let row = |(at, row): (usize, &Vec<String>)| {
                format!(
                    "<tr{}>{}</tr>\n",
                    if marked.contains(&at) {
                        " class=\"marked\""
                    } else {
                        ""
                    },
                    cells("td", row)
                )
            };
            let body: String = rows.iter().enumerate().map(row).collect();
            format!(
                "<div class=\"table\"><table><thead><tr>{}</tr></thead><tbody>\n{body}</tbody></table></div>",
                cells("th", head)
            )
        }
        Block::Finding(finding) => {
            let severity = finding.severity.name();
            let title = format!(
                "<h3><span>{severity}[{}]</span> {}</h3>",
                escape(&*finding.rule),
                escape(&*finding.message)
            );
            format!(
                "<section class=\"finding {severity}\">{title}{}</section>",
                facts(&finding_facts(finding))
            )
        }
    }
}

pub fn page(report: &Report) -> String {
    let (verdict, blocks): (_, String) = (
        report.verdict.name(),
        report.blocks.iter().map(|at| block(at) + "\n").collect(),
    );
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n{}\n<style>\n{STYLE}</style>\n\
         <header>{}{}</header>\n<section class=\"verdict {verdict}\"><strong>{verdict}</strong>{}</section>\n{blocks}</html>\n",
        element("title", &report.title),
        element("h1", &report.title),
        element("p", &report.subtitle),
        element("p", &report.summary),
    )
}
