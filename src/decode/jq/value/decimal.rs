//! A schema's decimal: a number that also equals the strings that it is shown as.

pub(in crate::decode::jq) struct Decimal {
    /// A number as JSON spells it.
    pub(super) digits: String,
    /// What it is stored as, in Connect's envelope.
    pub(super) base64: Option<String>,
}

impl Decimal {
    /// Whether the text is its base64, or its digits with any number of zeros after the last decimal.
    pub(super) fn is_shown_as(&self, text: &str) -> bool {
        without_last_zeros(text) == self.shortest() || self.base64.as_deref() == Some(text)
    }

    /// What each string that it [is shown as](Self::is_shown_as) starts with.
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
