//! Whether ASan looked at the code that runs on the GPU.

use super::{Case, DeviceCause, Proof, Review, Standing};
use crate::sanitizer::Sanitizer;

/// For a target without `xnack+` the compiler only warns, and checks nothing on the device.
pub fn review(case: &Case<'_>, review: &mut Review) {
    if review.proofs.standing(&Proof::DeviceCode).is_none() {
        return;
    }
    match review
        .proofs
        .standing(&Proof::Instrumented(Sanitizer::Asan))
    {
        None | Some(Standing::Missing) => {}
        Some(Standing::Waived) => review.proofs.set(&Proof::DeviceCode, Standing::Waived),
        Some(Standing::Shown | Standing::ShownInPart) => {
            if case.evidence.device.may_have_xnack_code {
                review.proofs.set(&Proof::DeviceCode, Standing::Shown);
            } else {
                review.causes.push(DeviceCause::NoDeviceCode.into());
            }
        }
    }
}
