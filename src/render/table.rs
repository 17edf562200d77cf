//! Columns of text.

use textwrap::core::display_width;

const GUTTER: &str = "  ";

/// Cells may be coloured. Columns are aligned to the left, but for those in `right_aligned`.
pub(super) fn columns(rows: &[Vec<String>], right_aligned: &[usize]) -> String {
    let widths = widths(rows);
    let mut text = String::new();
    for row in rows {
        let mut cells = Vec::new();
        for (column, cell) in row.iter().enumerate() {
            // `format!` would count a colour's escape codes as width.
            let padding = " ".repeat(widths[column] - display_width(cell));
            if right_aligned.contains(&column) {
                cells.push(format!("{padding}{cell}"));
            } else {
                cells.push(format!("{cell}{padding}"));
            }
        }
        text += cells.join(GUTTER).trim_end_matches(' ');
        text += "\n";
    }
    text
}

/// The places of the columns that have one of these headings.
pub(super) fn headed(head: &[&str], headings: &[&str]) -> Vec<usize> {
    (0..head.len())
        .filter(|&column| headings.contains(&head[column]))
        .collect()
}

fn widths(rows: &[Vec<String>]) -> Vec<usize> {
    let count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut widths = vec![0; count];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = display_width(cell).max(*width);
        }
    }
    widths
}

pub(super) fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(String::from).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colour_takes_no_room_and_no_line_ends_in_padding() {
        let rows = [
            row(["status", "GB/s", "remark"]),
            row(["\x1b[32mok\x1b[0m", "9", ""]),
        ];
        assert_eq!(
            columns(&rows, &[1]),
            "status  GB/s  remark\n\x1b[32mok\x1b[0m         9\n"
        );
    }
}
