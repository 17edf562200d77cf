//! Tells looped samples that name no GPU apart by their times. Each round of the loop has every GPU
//! once, in order and within moments.

/// Half of the shortest period that `-l` takes.
const PAUSE_MS: u32 = 500;
/// Rows that come this long with no pause are a quicker loop's, and no machine's GPUs.
const MOST_GPUS: u32 = 32;

#[derive(Default)]
pub(super) struct Rounds {
    last_ms: Option<u32>,
    rows_in_this: u32,
    rows_in_first: Option<u32>,
    is_irregular: bool,
}

impl Rounds {
    /// The place of the next row in its round, from 0.
    pub(super) fn place_of_row(&mut self, timestamp: Option<&str>) -> u32 {
        let now_ms = timestamp.and_then(time_of_day_ms);
        if let (Some(now_ms), Some(last_ms)) = (now_ms, self.last_ms)
            && now_ms.abs_diff(last_ms) >= PAUSE_MS
        {
            let rows = std::mem::take(&mut self.rows_in_this);
            self.is_irregular |= *self.rows_in_first.get_or_insert(rows) != rows;
        }
        self.last_ms = now_ms;
        if self.rows_in_this == self.rows_in_first.unwrap_or(MOST_GPUS) {
            self.is_irregular = true;
            self.rows_in_this = 0;
        }
        self.rows_in_this += 1;
        self.rows_in_this - 1
    }

    /// Whether the places are those of GPUs.
    pub(super) fn are_evident(&self) -> bool {
        !self.is_irregular && (self.rows_in_first.is_some() || self.rows_in_this <= 1)
    }
}

/// Reads `2024/03/01 09:15:02.118`.
fn time_of_day_ms(timestamp: &str) -> Option<u32> {
    let time: jiff::civil::Time = timestamp.rsplit(' ').next()?.parse().ok()?;
    let since_midnight = time.duration_since(jiff::civil::Time::midnight());
    since_midnight.as_millis().try_into().ok()
}
