//! A decimal in a schema. In an expression it is a number, but `--json` shows it as a string, so it
//! also equals that string.

pub(in crate::decode::jq) struct Decimal {
    /// The number in JSON's notation.
    pub(super) digits: String,
    /// The stored base64, if the decimal is in a Kafka Connect envelope.
    pub(super) base64: Option<String>,
}

impl Decimal {
    /// Whether the text is the decimal's base64, or its digits with any number of trailing zeros
    /// after the point.
    pub(super) fn is_shown_as(&self, text: &str) -> bool {
        without_last_zeros(text) == self.shortest() || self.base64.as_deref() == Some(text)
    }

    /// Prefixes, one of which begins every string that the decimal [is shown
    /// as](Self::is_shown_as).
    pub(super) fn starts(&self) -> impl Iterator<Item = &str> {
        [self.shortest()].into_iter().chain(self.base64.as_deref())
    }

    fn shortest(&self) -> &str {
        without_last_zeros(&self.digits)
    }
}

fn without_last_zeros(digits: &str) -> &str {
    if !digits.contains('.') || digits.contains(['e', 'E']) {
        return digits;
    }
    let trimmed = digits.trim_end_matches('0');
    trimmed.strip_suffix('.').unwrap_or(trimmed)
}
