use agentyard_sdk::{Message, Value};

/// Words around an order that are not part of the item's name.
const FILLER: &[&str] = &[
    "a",
    "an",
    "and",
    "buy",
    "can",
    "for",
    "get",
    "hello",
    "hi",
    "i",
    "i'd",
    "item",
    "like",
    "me",
    "need",
    "of",
    "order",
    "place",
    "please",
    "quantity",
    "some",
    "something",
    "the",
    "them",
    "to",
    "units",
    "want",
    "would",
    "x",
];
const NUMBERS: &[&str] = &["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];

/// What is known of the order so far.
#[derive(Default)]
pub struct Draft {
    pub item: Option<String>,
    pub quantity: Option<u32>,
    pub key: Option<String>,
}

impl Draft {
    pub fn learn(&mut self, message: &Message) {
        let text = message.text();
        // Some frameworks put their JSON in a text part.
        let data = message.data::<Value>().ok().flatten().or_else(|| serde_json::from_str(&text).ok());
        match data.filter(Value::is_object) {
            Some(fields) => self.learn_fields(&fields),
            None => self.learn_words(&text),
        }
    }

    fn learn_fields(&mut self, fields: &Value) {
        let text = |name: &str| fields[name].as_str().map(str::trim).filter(|text| !text.is_empty());
        self.item = text("item").map(String::from).or(self.item.take());
        self.key = text("key").map(String::from).or(self.key.take());
        if let Some(number) = fields["quantity"].as_f64().or_else(|| text("quantity").and_then(number)) {
            self.quantity = quantity(number);
        }
    }

    fn learn_words(&mut self, text: &str) {
        let words = text.split_whitespace().map(|word| word.trim_end_matches(['.', ',', '!', '?', ':']));
        let (mut numbers, mut name) = (Vec::new(), Vec::new());
        for word in words.filter(|word| !word.is_empty() && !FILLER.contains(&word.to_lowercase().as_str())) {
            match number(word) {
                Some(number) => numbers.push(number),
                None => name.push(word),
            }
        }
        match numbers[..] {
            [] => {}
            [number] => self.quantity = quantity(number),
            // Ask rather than guess which one was meant.
            _ => self.quantity = None,
        }
        if self.item.is_none() && !name.is_empty() {
            self.item = Some(name.join(" "));
        }
    }
}

fn number(word: &str) -> Option<f64> {
    let spelled = NUMBERS.iter().position(|name| name.eq_ignore_ascii_case(word));
    spelled.map(|number| number as f64).or_else(|| word.trim_matches('x').parse().ok())
}

fn quantity(number: f64) -> Option<u32> {
    (number.fract() == 0.0 && (1.0..=1e6).contains(&number)).then_some(number as u32)
}
