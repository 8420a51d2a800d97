// Generic-heavy Rust that takes a compiler a few seconds.
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::sync::mpsc;

macro_rules! modules {
    ($($name:ident $size:literal)*) => {
        $(mod $name {
            use super::*;

            #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
            pub struct Record {
                word: String,
                tags: Vec<Option<(u32, String)>>,
                padding: [u8; $size],
            }

            pub fn summarise(text: &str) -> String {
                let (sender, receiver) = mpsc::channel();
                let mut index: HashMap<Record, usize> = HashMap::new();
                for word in text.split_whitespace().filter(|word| word.len() > 1).map(str::to_lowercase) {
                    let tags = word.chars().enumerate().map(|(at, c)| Some((at as u32, c.to_string()))).collect();
                    *index.entry(Record { word, tags, ..Default::default() }).or_default() += 1;
                }
                let sorted: BTreeMap<_, _> = index.into_iter().collect();
                let heap: BinaryHeap<_> = sorted.iter().map(|(record, count)| (*count, record.clone())).collect();
                std::thread::spawn(move || sender.send(heap.into_sorted_vec()));
                format!("{:?}", receiver.recv())
            }
        })*

        fn main() {
            let text: String = std::env::args().collect();
            $(println!("{}", $name::summarise(&text));)*
        }
    };
}

modules!(a 1 b 2 c 3 d 4 e 5 f 6 g 7 h 8 i 9 j 10 k 11 l 12);
