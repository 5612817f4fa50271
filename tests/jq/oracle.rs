//! Compares kseek with the installed `jq` command, on the expressions and inputs in
//! `expressions.txt`.

use std::process::Command;

use serde_json::{Deserializer, Value};

use crate::{filter, passes};

/// Wraps an expression so that it gives an array of its outputs, or `"failed"`. Error messages are
/// not compared.
fn all_outputs(expression: &str) -> String {
    format!(r#"(try [{expression}] catch "failed")"#)
}

/// Runs jq, and returns one line for each input: an object of the input and the expression's
/// outputs.
fn ask_jq(expression: &str, inputs: &[Value]) -> String {
    let program = format!("$inputs[] | {{input: ., outputs: {}}}", all_outputs(expression));
    let inputs = Value::from(inputs).to_string();
    let mut jq = Command::new("jq");
    let output = jq.args(["-nc", "--argjson", "inputs", &inputs, &program]).output().unwrap();
    assert!(output.status.success(), "{expression}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs jq"]
fn built_ins_and_operators_give_what_jq_gives() {
    let mut inputs = Vec::new();
    let mut differences = Vec::new();
    for line in include_str!("expressions.txt").lines() {
        if let Some(values) = line.strip_prefix("inputs:") {
            inputs = Deserializer::from_str(values).into_iter().map(Result::unwrap).collect();
        } else if !line.is_empty() && !line.starts_with('#') {
            let is_same = filter(&format!(".value | (.input | {}) == .outputs", all_outputs(line)));
            let answers = ask_jq(line, &inputs);
            assert_eq!(answers.lines().count(), inputs.len(), "{line}");
            let different = answers.lines().filter(|it| passes(&is_same, it) != Some(true));
            differences.extend(different.map(|answer| format!("{line}    jq has {answer}")));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
