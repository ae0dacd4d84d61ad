use super::*;

#[test]
fn a_tolerance_is_read_in_each_spelling() {
    for (text, error) in [
        (
            "Your answer is correct if its absolute or relative error doesn't exceed $10^{-6}$.",
            1e-6,
        ),
        ("The relative error must not exceed 10^{ - 4}.", 1e-4),
        ("It is accepted if the error is at most 10\u{2009}-\u{2009}9.\n\n3 4", 1e-9),
        ("Answers within 10-5 of the actual answer will be accepted.", 1e-5),
        ("Answers within 10<sup>-5</sup> are accepted", 1e-5),
        ("Print it with a precision of 10⁻³.", 1e-3),
        ("Any answer with an absolute error\nbelow 1E-9 is accepted.", 1e-9),
        ("The output may have an error of at most 0.001.", 1e-3),
        ("Print the area with at least four digits after the decimal point.", 1e-4),
        ("Print it with exactly two digits after the decimal point.", 0.0),
        ("Count the pairs that differ by less than 0.5.", 0.0),
        ("Print the answer modulo 10^9 + 7, or ERROR if n > 10^6.", 0.0),
        ("Each number has at least 2 digits, in decimal.", 0.0),
    ] {
        assert!((tolerance(text) - error).abs() <= error * 1e-9, "{text}: {}", tolerance(text));
    }
}

#[test]
fn letter_case_is_free_only_where_the_output_is_meant() {
    for (text, is_free) in [
        ("You can print each letter in any case (upper or lower).", true),
        ("The letters in words can be printed in any case.", true),
        ("Print YES or NO (case-insensitive).", true),
        ("The judge is case-insensitive.", true),
        ("So, in any case, we print 4.", false),
        ("Print -1 in any case where there is no path.", false),
        ("Print YES if the words are equal, case-insensitive, and NO otherwise.", false),
        ("Each character of S is an uppercase or lowercase English letter.", false),
    ] {
        assert_eq!(any_case(text).is_some(), is_free, "{text}");
    }
}

#[test]
fn several_answers_are_told_from_other_uses_of_any() {
    for text in [
        "If there are many answers you can print any of them.",
        "If there are multiple possible strings, output any.",
        "If there are multiple solutions, you are allowed to find any of them.",
        "If multiple subsequences fit, you are allowed to find any of them.",
        "If there are multiple integers A such that A^A = B, any of them will be accepted.",
        "Print any integer between 0 and 9 that is not equal to A + B.",
        "Return an array of the indices of the peaks in any order.",
        "You can print solutions in any order.",
        "The order of the output does not matter.",
        "Any valid answer is accepted.",
        "Your task is to find any suitable permutation.",
    ] {
        assert_eq!(several_answers(&format!("Read n. {text}\nThat is all.")), Some(text));
    }
    for text in [
        "You can do the three actions any number of times in any order.",
        "Print the minimum cost of visiting the cities in any order.",
        "If there are several ways to get the same score, find the minimum number.",
        "Do not print any blank lines.",
        "You don't need to return anything, and should not return any value.",
        "Any answer with an absolute error below 1e-9 is accepted.",
        "You may print any letter in any case.",
        "Print YES if any of them is even.",
        "Print either YES or NO.",
    ] {
        assert_eq!(several_answers(text), None);
    }
}

#[test]
fn only_an_interactive_problem_is_one() {
    assert!(is_interactive("This is an interactive problem. Flush your output."));
    assert!(!is_interactive("Vasya wrote an interactive graph editor."));
}
