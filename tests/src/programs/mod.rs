//! Whole programs: control flow, exchange between lanes and the limits of a host.
