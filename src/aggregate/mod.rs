//! Answers about a whole topic, each in the time of a scan or two.
