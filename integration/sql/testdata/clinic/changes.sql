UPDATE clin.Department SET Name = N'Clinic' WHERE DeptID = 1
UPDATE clin.Department SET ParentID = 1 WHERE DeptID = 3
UPDATE clin.Provider SET LastName = N'Heart', DeptID = 2, Flags = 0 WHERE ProviderID = 1
UPDATE clin.Patient SET DOB = '2015-07-08', Mobile = NULL, HomePhone = '555-9', PcpID = 3, Name = N'Bee Quin', Profile = N'{"allergies":[{"name":"b"},{"name":"a"}]}', Intake = N'<intake><smoker>yes</smoker></intake>' WHERE PatientID = 3
UPDATE clin.Visit SET PatientID = 2, StatusCd = 1 WHERE VisitID = 2
UPDATE clin.Patient SET MergedInto = 3 WHERE PatientID = 4
UPDATE clin.Visit SET ProviderID = 1, StartsAt = '2026-05-01T09:10:00' WHERE VisitID = 4
UPDATE clin.Code SET Descr = Descr + N'!'
UPDATE clin.Code SET Code = 'E1' WHERE Code = 'I10'
UPDATE clin.Diagnosis SET VisitID = 4 WHERE Seq = 2
UPDATE clin.Lab SET PatientID = 2 WHERE LabID = 2
UPDATE clin.RefRange SET High = 7 WHERE Test = 'A1C'
UPDATE clin.Interaction SET Severity = 'minor'
UPDATE clin.Rx SET PatientID = 3 WHERE RxID = 2
UPDATE Charge SET VisitID = 4, Paid = 10 WHERE ChargeID = 1
INSERT clin.Department VALUES (4, 3, N'Rhythm'); INSERT clin.Provider (ProviderID, DeptID, FirstName, LastName, Flags) VALUES (4, 4, N'L', N'Po', 2); INSERT clin.Patient (PatientID, MRN, Name, DOB) VALUES (5, '5', N'Al Poe', '1950-03-04')
INSERT clin.Visit VALUES (5, 1, 4, '2028-01-01', 10, 3); INSERT clin.Code VALUES ('STATUS', '3', N'Held'); INSERT clin.Diagnosis VALUES (5, 1, 'I10'); INSERT Charge VALUES (4, 5, 9, 0, '2020-01-01')
INSERT clin.Lab VALUES (5, 1, 'A1C', '5', '2026-12-01'), (6, 5, 'K', '9', '2026-12-01'); INSERT clin.RefRange VALUES ('K', 3, 5); INSERT clin.Rx VALUES (4, 3, 'ibuprofen', '2026-01-01', NULL); INSERT clin.Interaction VALUES ('aspirin', 'ibuprofen', 'major')
DELETE clin.Lab WHERE LabID = 5; DELETE clin.RefRange WHERE Test = 'K'; DELETE clin.Interaction WHERE DrugB = 'ibuprofen'; DELETE Charge WHERE ChargeID = 3; DELETE clin.Diagnosis WHERE VisitID = 2
DELETE clin.Rx WHERE RxID = 1; DELETE clin.Code WHERE Code = '1'; DELETE clin.Visit WHERE VisitID = 1; DELETE clin.Department WHERE DeptID = 3
DELETE clin.Patient WHERE PatientID = 4; DELETE clin.Provider WHERE ProviderID = 2
