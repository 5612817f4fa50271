//! Parses the value of `sasl.jaas.config`, which has the form `MODULE FLAG NAME=VALUE... ;`.
//!
//! Errors never quote the text, since any part of a malformed value may be a password.

/// Returns the options as pairs of a name and a value. The module's name is dropped, since
/// `sasl.mechanism` already says which mechanism to use.
pub(super) fn options(text: &str) -> Result<Vec<(String, String)>, &'static str> {
    const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];

    let mut tokens = JaasTokenizer(text);
    match (tokens.word(), tokens.word()) {
        (Some(_), Some(flag)) if FLAGS.iter().any(|known| flag.eq_ignore_ascii_case(known)) => {}
        _ => return Err("it must start with a login module and the word `required`"),
    }
    let mut options = Vec::new();
    while let Some(name) = tokens.word() {
        if !tokens.take('=') {
            return Err("each option must have the form name=\"value\"");
        }
        options.push((name.to_owned(), tokens.value()?));
    }
    tokens.take(';');
    tokens.skip_blanks();
    if !tokens.0.is_empty() {
        return Err("it must hold one login module and its options, and end at `;`");
    }
    Ok(options)
}

/// A tokenizer over the text that has not been read yet.
struct JaasTokenizer<'a>(&'a str);

impl<'a> JaasTokenizer<'a> {
    /// Reads an option's value, quoted or not.
    fn value(&mut self) -> Result<String, &'static str> {
        if let Some(quote) = ['"', '\''].into_iter().find(|&quote| self.take(quote)) {
            return self.quoted(quote);
        }
        if self.0.starts_with(['“', '”', '‘', '’']) {
            return Err("it has typographic quotes; use straight ones");
        }
        self.take_until(|c| c == ';').map(str::to_owned).ok_or("an option has no value")
    }

    /// Reads the rest of a quoted value, after its opening quote. The escapes are those of Java's
    /// `StreamTokenizer`.
    fn quoted(&mut self, quote: char) -> Result<String, &'static str> {
        const UNCLOSED: &str = "a quote is not closed";
        let mut value = String::new();
        loop {
            match self.next_char().ok_or(UNCLOSED)? {
                c if c == quote => return Ok(value),
                '\\' => value.push(match self.next_char().ok_or(UNCLOSED)? {
                    'a' => '\x07',
                    'b' => '\x08',
                    'f' => '\x0c',
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'v' => '\x0b',
                    first @ '0'..='7' => self.octal(first as u8 - b'0'),
                    other => other,
                }),
                c => value.push(c),
            }
        }
    }

    /// Reads the rest of an octal escape, whose first digit is `code`. The escape ends after three
    /// digits, or where another digit would take it past 255.
    fn octal(&mut self, mut code: u8) -> char {
        for _ in 0..2 {
            if code >= 32 {
                break;
            }
            let Some(digit @ b'0'..=b'7') = self.0.bytes().next() else {
                break;
            };
            code = code * 8 + (digit - b'0');
            self.0 = &self.0[1..];
        }
        code.into()
    }

    /// Reads the next unquoted word. Returns `None` at a symbol, a quote or the end.
    fn word(&mut self) -> Option<&'a str> {
        self.skip_blanks();
        self.take_until(|c| matches!(c, ';' | '=' | '"' | '\''))
    }

    /// Reads up to whitespace or a character for which `ends` is true. Returns `None` if nothing
    /// was read.
    fn take_until(&mut self, ends: fn(char) -> bool) -> Option<&'a str> {
        let end = self.0.find(|c: char| c.is_whitespace() || ends(c)).unwrap_or(self.0.len());
        let (text, rest) = self.0.split_at(end);
        self.0 = rest;
        if text.is_empty() { None } else { Some(text) }
    }

    /// Consumes `symbol` if it comes next, and returns whether it did.
    fn take(&mut self, symbol: char) -> bool {
        self.skip_blanks();
        let Some(rest) = self.0.strip_prefix(symbol) else { return false };
        self.0 = rest;
        true
    }

    fn next_char(&mut self) -> Option<char> {
        let next = self.0.chars().next()?;
        self.0 = &self.0[next.len_utf8()..];
        Some(next)
    }

    /// Skips whitespace and comments.
    fn skip_blanks(&mut self) {
        loop {
            self.0 = self.0.trim_start();
            let (comment, end) = match self.0.split_at_checked(2) {
                Some(("//", comment)) => (comment, "\n"),
                Some(("/*", comment)) => (comment, "*/"),
                _ => return,
            };
            self.0 = comment.split_once(end).map_or("", |(_, rest)| rest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_spacing_and_comments_do_not_change_the_options() {
        for text in [
            r#"a.b.PlainLoginModule required username="reader" password="s3cret";"#,
            r#"a.b.PlainLoginModule required username='reader' password='s3cret' ;"#,
            r#"a.b.PlainLoginModule REQUIRED username = reader password=s3cret;"#,
            r#"a.b.PlainLoginModule required username="reader"password="s3cret""#,
            "a.b.PlainLoginModule required // ours\n\tusername=\"reader\" /* old */\n password=\"s3cret\"; // end",
        ] {
            let expected =
                [("username".into(), "reader".into()), ("password".into(), "s3cret".into())];
            assert_eq!(options(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_quoted_value_holds_anything() {
        let parsed = options(r#"M required password="a;b='c' //ä \"\\\t\101\477\z";"#).unwrap();
        assert_eq!(parsed[0].1, "a;b='c' //ä \"\\\tA'7z");
    }

    #[test]
    fn an_error_says_what_is_malformed() {
        for (text, cause) in [
            ("", "login module"),
            (r#"username="a" password="b";"#, "login module"),
            (r#"M required password="b;"#, "not closed"),
            ("M required password;", "name=\"value\""),
            ("M required password=;", "no value"),
            ("M required password=“b”;", "typographic"),
            ("M required; N required;", "one login module"),
        ] {
            assert!(options(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
