//! A field that its Avro, Protobuf or Kafka Connect schema declares to be a decimal. In an
//! expression it is a number, but `--json` shows it as a string, so it also equals that string.

pub(in crate::decode::jq) struct Decimal {
    /// The number in JSON's notation.
    pub(super) digits: String,
    /// The base64 that the record holds, if the decimal came from Kafka Connect's JSON.
    pub(super) base64: Option<String>,
}

impl Decimal {
    /// Whether the text is the decimal's base64, or its digits with any number of trailing zeros
    /// after the point.
    pub(super) fn is_shown_as(&self, text: &str) -> bool {
        without_last_zeros(text) == self.shortest() || self.base64.as_deref() == Some(text)
    }

    /// Prefixes by which to search sorted strings. Every text that `is_shown_as` accepts begins
    /// with one of them.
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
