SELECT database(), current_user()
