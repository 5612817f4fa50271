//! A partition's files, damaged, give the right answer or a correct start of it and an error.

#![no_main]

libfuzzer_sys::fuzz_target!(|case: kseek_fuzz::logdir::Case| case.check());
