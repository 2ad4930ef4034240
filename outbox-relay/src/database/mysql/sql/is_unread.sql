(seq > {after} OR {is_in_gap})
AND if(seq > {after}, true, {is_wanted} AND {is_not_passed_over})
