//! Git's conflict markers, in the styles `merge`, `diff3` and `zdiff3`, and of any length.

use outbox_contract::file::MAX_BYTES;

/// Our text and theirs, if the JSON has conflicts and each of them is whole.
pub fn sides(bytes: &[u8]) -> Option<[Vec<u8>; 2]> {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let (mut within, mut opened) = (Part::Shared, None);
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        let sign = *line.first()?;
        let length = line.iter().take_while(|byte| **byte == sign).count();
        // No line of JSON starts with one of these signs. A conflict within the base has longer markers.
        match (within, sign, opened == Some(length)) {
            (Part::Shared, b'<', _) => (within, opened) = (Part::Ours, Some(length)),
            (Part::Ours, b'|', true) => within = Part::Base,
            (Part::Ours | Part::Base, b'=', true) => within = Part::Theirs,
            (Part::Theirs, b'>', true) => within = Part::Shared,
            (Part::Shared, ..) => {
                ours.extend(line);
                theirs.extend(line);
            }
            (Part::Ours, ..) => ours.extend(line),
            (Part::Theirs, ..) => theirs.extend(line),
            (Part::Base, ..) => {}
        }
    }
    let whole = within == Part::Shared && bytes.len() as u64 <= MAX_BYTES;
    (whole && opened.is_some()).then_some([ours, theirs])
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Shared,
    Ours,
    Base,
    Theirs,
}

#[cfg(test)]
mod tests {
    use super::sides;

    #[test]
    fn every_style_gives_the_same_sides() {
        let nested = "<<<<<<<<< one\n0\n=========\n9\n>>>>>>>>> two\n";
        for conflict in [
            "<<<<<<< HEAD\n1\n=======\n2\n>>>>>>> topic\n",
            "<<<<<<< HEAD\n1\n||||||| base\n0\n=======\n2\n>>>>>>> topic\n",
            "<<<<<<<<<<<< HEAD\n1\n============\n2\n>>>>>>>>>>>> topic\n",
            &format!("<<<<<<< HEAD\n1\n||||||| merged\n{nested}=======\n2\n>>>>>>> topic\n"),
        ] {
            for end in ["\n", "\r\n"] {
                let saved = |text: &str| text.replace('\n', end).into_bytes();
                assert_eq!(
                    sides(&saved(&format!("[\n{conflict},\n{conflict}]"))),
                    Some([saved("[\n1\n,\n1\n]"), saved("[\n2\n,\n2\n]")])
                );
            }
        }
    }

    #[test]
    fn half_a_conflict_is_none() {
        for text in [
            "",
            "[1]",
            "<<<<<<< HEAD\n1\n",
            "<<<<<<< HEAD\n1\n=======\n2\n",
        ] {
            assert_eq!(sides(text.as_bytes()), None);
        }
    }
}
