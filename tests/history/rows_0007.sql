UPDATE failures SET output = 'what it printed'
