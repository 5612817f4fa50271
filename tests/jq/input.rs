//! Tests of the object that an expression gets as its input.

use crate::verdicts;

#[test]
fn the_input_has_its_members_in_the_order_of_the_json_output() {
    let metadata = "topic partition offset timestamp timestamp_type";
    for members in [
        format!("{metadata} key value headers"),
        // The whole input has these two only if the expression's text names them.
        format!("{metadata} transaction producer_id key value headers"),
    ] {
        let test = format!(r#"keys_unsorted | join(" ") == "{members}""#);
        assert_eq!(verdicts(&test, &["1"]), "y", "{test}");
    }
}
