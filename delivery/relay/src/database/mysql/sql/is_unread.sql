(seq > {after} OR {is_in_gap})
AND if(seq > {after}, true, {is_wanted})
