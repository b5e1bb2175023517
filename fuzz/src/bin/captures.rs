//! The capture reader. Whatever it accepts must read the same after it has been written again.
#![no_main]

use doorbell::capture::{Reader, Record, Writer};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for file in [bytes, &doorbell_fuzz::compressed(bytes)] {
        let Ok(reader) = Reader::new(file) else { continue };
        let mut writer = Writer::new(Vec::new(), reader.info()).unwrap();
        // The writer leaves out a write of nothing.
        let is_kept = |record: &Record| !matches!(record, Record::Write { bytes, .. } if bytes.is_empty());
        let records: Vec<_> = reader.map_while(Result::ok).filter(is_kept).collect();
        records.iter().for_each(|record| writer.append(record).unwrap());
        let again: Result<Vec<_>, _> = Reader::new(&writer.finish().unwrap()[..]).unwrap().collect();
        assert_eq!(again.unwrap(), records);
    }
});
