//! The value of `sasl.jaas.config`: `MODULE FLAG NAME=VALUE... ;`.
//!
//! Errors never quote the text, since any part of a malformed value may be a password.

/// Returns the options. The module's name says nothing that `sasl.mechanism` does not.
pub(super) fn options(text: &str) -> Result<Vec<(String, String)>, &'static str> {
    const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];

    let mut tokens = Tokens(text);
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

struct Tokens<'a>(&'a str);

impl<'a> Tokens<'a> {
    fn value(&mut self) -> Result<String, &'static str> {
        if let Some(quote) = ['"', '\''].into_iter().find(|&quote| self.take(quote)) {
            return self.quoted(quote);
        }
        if self.0.starts_with(['“', '”', '‘', '’']) {
            return Err("it has typographic quotes; use straight ones");
        }
        self.run(|c| c == ';').map(str::to_owned).ok_or("an option has no value")
    }

    /// Follows the escapes of Java's `StreamTokenizer`.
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

    fn octal(&mut self, mut code: u8) -> char {
        for _ in 0..2 {
            let Some(digit @ b'0'..=b'7') = self.0.bytes().next().filter(|_| code < 32) else {
                break;
            };
            code = code * 8 + (digit - b'0');
            self.0 = &self.0[1..];
        }
        code.into()
    }

    fn word(&mut self) -> Option<&'a str> {
        self.skip_blanks();
        self.run(|c| matches!(c, ';' | '=' | '"' | '\''))
    }

    fn run(&mut self, ends: fn(char) -> bool) -> Option<&'a str> {
        let run;
        (run, self.0) = self
            .0
            .split_at(self.0.find(|c: char| c.is_whitespace() || ends(c)).unwrap_or(self.0.len()));
        Some(run).filter(|run| !run.is_empty())
    }

    fn take(&mut self, symbol: char) -> bool {
        self.skip_blanks();
        self.0.strip_prefix(symbol).map(|rest| self.0 = rest).is_some()
    }

    fn next_char(&mut self) -> Option<char> {
        self.0.chars().next().inspect(|c| self.0 = &self.0[c.len_utf8()..])
    }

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
    fn the_usual_shapes_agree() {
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
    fn malformed_values_name_their_fault() {
        for (text, fault) in [
            ("", "login module"),
            (r#"username="a" password="b";"#, "login module"),
            (r#"M required password="b;"#, "not closed"),
            ("M required password;", "name=\"value\""),
            ("M required password=;", "no value"),
            ("M required password=“b”;", "typographic"),
            ("M required; N required;", "one login module"),
        ] {
            assert!(options(text).unwrap_err().contains(fault), "{text}");
        }
    }
}
