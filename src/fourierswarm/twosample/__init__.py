"""Do two data sets differ, by how much, and where?"""
